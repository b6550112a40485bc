package coordinator

import (
	"cmp"
	"fmt"

	"curfew.dev/curfew/internal/provisioner"
	"curfew.dev/curfew/lifecycle"
)

// machine is the object behind a node. With neither, the Node stands alone.
type machine struct {
	claim   *provisioner.Claim
	machine *provisioner.Machine
	// trouble, if set, is why it is not known what to delete. It completes "cannot be removed:".
	trouble string
}

// findMachines finds each node's machine, and gives the rules what only it can tell.
func (p *pass) findMachines(machines []*provisioner.Machine) {
	claimsOf, machinesOf := map[string][]*provisioner.Claim{}, map[string][]*provisioner.Machine{}
	for _, c := range p.claims {
		claimsOf[c.Node] = append(claimsOf[c.Node], c)
	}
	for _, m := range machines {
		machinesOf[m.Node] = append(machinesOf[m.Node], m)
	}

	p.inputs, p.machines, p.present = make([]lifecycle.Node, len(p.nodes)), make([]machine, len(p.nodes)), make(map[string]bool, len(p.nodes))
	for i, n := range p.nodes {
		m, input := p.findMachine(n.origin, claimsOf[n.Name], machinesOf[n.Name]), n.Node
		switch {
		case m.claim != nil:
			input.ProvisionerDrift, input.Deleting = m.claim.Drift, n.Deleting || m.claim.Deleting
		case p.claimsFault == nil:
			input.ProvisionerDrift = ""
		}
		input.Deleting = input.Deleting || m.machine != nil && m.machine.Deleting
		if r := p.removals[n.UID]; n.OwnGrant().Removing {
			// A machine that is out of sight may be going, so its node must not be opened again.
			input.Deleting = input.Deleting || m.trouble != "" || r != nil && r.deleted
		}
		p.inputs[i], p.machines[i], p.present[n.UID] = input, m, true
	}
}

func (p *pass) findMachine(origin provisioner.Origin, claims []*provisioner.Claim, machines []*provisioner.Machine) machine {
	var found machine
	own, namesakes := 0, 0
	for _, c := range claims {
		if origin.MatchClaim(c) == provisioner.Own {
			found.claim, own = c, own+1
		}
	}
	// Karpenter may launch through Cluster API, and then removes the Machine itself.
	if found.claim == nil && !origin.Karpenter {
		for _, m := range machines {
			switch origin.MatchMachine(m) {
			case provisioner.Own:
				found.machine, own = m, own+1
			case provisioner.Namesake:
				namesakes++
			case provisioner.Foreign:
			}
		}
	}

	var fault error
	switch {
	case found.claim != nil || origin.Karpenter:
		fault = p.claimsFault
	case found.machine != nil || origin.ClusterAPI():
		fault = p.machinesFault
	default:
		fault = cmp.Or(p.claimsFault, p.machinesFault)
	}
	switch {
	case own > 1:
		return machine{trouble: fmt.Sprintf("%d objects of its provisioner claim it", own)}
	case fault != nil:
		found.trouble = "the coordinator waits for " + fault.Error()
	case own == 1:
	case origin.Karpenter:
		found.trouble = "it is Karpenter's, but no NodeClaim names it"
	case origin.ClusterAPI():
		found.trouble = "it is Cluster API's, but no Machine names it; if that is in another cluster, set --management-kubeconfig"
	case namesakes > 0:
		found.trouble = "a Machine names a node of this name, which may be another cluster's"
	}
	return found
}
