package lifecycle

import (
	"slices"
	"time"
)

// pool is a PoolPlan in the making.
type pool struct {
	*fleet
	PoolPlan
	census *census

	// strandedSince is since when displaced pods have had no node, and strandedFrom the nodes that they left.
	strandedSince time.Time
	strandedFrom  []string
	// driftDrained is set when a node of this pool is seen to have been drained for drift.
	driftDrained bool
	// faulty names the nodes that spend the allowance and will not give it back by themselves.
	faulty []string
	// anyTime holds, for some nodes, from when they may start outside a window.
	anyTime map[int]time.Time
}

func (p *pool) plan() {
	p.tally()
	policy := p.Policy
	if policy == nil {
		return
	}
	if len(policy.Problems) > 0 {
		p.Wait = invalidWait(policy)
		p.Stall = p.Wait
		return
	}
	p.census = newCensus(policy)
	if !policy.Unlimited() {
		p.adoptDrains()
	}
	p.countOut()
	p.stopBornDrift()
	p.planHardTimes()
	p.lineUp()
	p.grantTurns()
	p.grantCordons()

	reason := Expired
	if len(p.Queue) > 0 {
		head := &p.Nodes[p.Queue[0]]
		reason, p.Wait = head.Standing.Reason, head.Wait
	}
	p.Allowance, p.Out = p.census.allowance(policy.activeBudgets(reason, p.now)), p.census.out[group{}]
	p.Ledger.Generation = policy.Generation
	p.findStall()
	p.wake.set(policy.nextChange(p.now))
}

// tally counts the members.
func (p *pool) tally() {
	p.Phases = map[Phase]int{}
	for _, i := range p.Members {
		n, plan := &p.nodes[i], &p.Nodes[i]
		p.Phases[plan.Phase]++
		if plan.Silent {
			p.Silent = append(p.Silent, n.Name)
		}
		if n.awaitsRemoval() {
			p.AwaitingRemoval = append(p.AwaitingRemoval, n.Name)
		}
	}
	slices.Sort(p.Silent)
	slices.Sort(p.AwaitingRemoval)
}

// countOut takes the census: who belongs to the pool, and who spends its allowance.
func (p *pool) countOut() {
	counted := make(map[string]bool, len(p.Ledger.Turns))
	for _, turn := range p.Ledger.Turns {
		labels := turn.Topology
		if i, present := p.byUID[turn.UID]; present {
			labels = p.nodes[i].Labels
		}
		counted[turn.UID] = true
		p.census.count(p.census.out, labels)
	}
	for _, i := range p.Members {
		n, plan := &p.nodes[i], &p.Nodes[i]
		down, draining := n.down(p.now), n.Phase().InTurn() && !n.released()
		if n.Ready || down {
			p.census.count(p.census.size, n.Labels)
		}
		if !counted[n.UID] && p.spends(i) {
			p.census.count(p.census.out, n.Labels)
		}
		switch {
		case n.Deleting:
		case down && n.Phase() != Drained:
			p.faulty = append(p.faulty, n.Name+" is NotReady")
		case draining && plan.Silent:
			p.faulty = append(p.faulty, n.Name+" has a silent agent")
		}
	}
	slices.Sort(p.faulty)
}

// spends reports whether node i uses up the allowance even without a turn.
func (p *pool) spends(i int) bool {
	n, s := &p.nodes[i], &p.Nodes[i].Standing
	switch g := n.OwnGrant(); {
	case n.down(p.now) || n.Deleting || n.Disrupted:
		return true
	case n.Phase().InTurn():
		return !n.released()
	// Someone deleted the CurfewPool. The agent can still take the offer until it is off the Node.
	case g.Policy == p.Name && g.Turn.After(n.OwnRecord().TurnID):
		return true
	}
	return s.Interrupted && s.Queued()
}

// findStall tells a pool that waits as planned from one that needs a person.
func (p *pool) findStall() {
	switch p.Wait.Cause {
	case CauseUnplaced, CauseOutage, CauseDriftStopped:
		p.Stall = p.Wait
	case CauseSilent, CauseNotReady:
		if len(p.Ledger.Turns) == 0 {
			p.Stall = Wait{p.Wait.Cause, "node " + p.nodes[p.Queue[0]].Name + " waits for " + p.Wait.Text}
		}
	case CauseBudget:
		if len(p.faulty) > 0 && len(p.faulty) >= p.Allowance {
			p.Stall = Wait{CauseNotReady, p.Wait.Text + ": " + Summarize(p.faulty, ", ")}
			p.Wait = Wait{CauseBudget, p.Stall.Text}
		} else if n := len(p.AwaitingRemoval); n > 0 && n >= p.Out {
			p.Wait.Text += ": awaiting removal of " + Summarize(p.AwaitingRemoval, ", ")
		}
	default:
	}
	if !p.Wait.Waiting() {
		p.Wait = p.Stall
	}
}
