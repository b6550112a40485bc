package coordinator

import (
	"context"
	"time"

	"curfew.dev/curfew/cmd/curfew-coordinator/internal/metrics"
	"curfew.dev/curfew/internal/gate"
	"curfew.dev/curfew/internal/mirror"
	"curfew.dev/curfew/internal/provisioner"
	"curfew.dev/curfew/lifecycle"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/lifecycle/kube"
)

// pass is one plan: a view of the cluster, what the rules make of it, and the writes that follow.
type pass struct {
	*term
	now time.Time

	rules    lifecycle.Rules
	policies map[string]*policy
	pauses   []*pause
	pools    map[string]*api.CurfewPool
	unplaced lifecycle.Unplaced
	// nodes, inputs, machines and fleet.Nodes share their indexes.
	nodes    []*node
	inputs   []lifecycle.Node
	machines []machine
	present  map[string]bool

	claims    []*provisioner.Claim
	nodePools map[string]*nodePool
	// A provisioner that cannot be read holds up removals and its own marks, but no turn.
	claimsFault, nodePoolsFault, machinesFault error

	planned bool
	fleet   lifecycle.Fleet
	writes  []write
	wanted  map[target]bool
	wake    time.Time
}

// observe takes the view, and reports whether it is fit to act on.
func (p *pass) observe(ctx context.Context) bool {
	w := p.watches
	policies, policiesErr := w.policies.List()
	pauses, pausesErr := w.pauses.List()
	pools, poolsErr := w.pools.List()
	nodes, nodesErr := w.nodes.List()
	pods, podsErr := w.pods.List()
	var nodePools []*nodePool
	var machines []*provisioner.Machine
	p.claims, p.claimsFault = w.claims.list(ctx)
	nodePools, p.nodePoolsFault = w.nodePools.list(ctx)
	machines, p.machinesFault = w.machines.list(ctx)

	err := mirror.FirstCause(policiesErr, pausesErr, poolsErr, nodesErr, podsErr)
	if p.logWait("coordinating", err); err != nil {
		// Touching after the store covers a pod watch that came into sync unheard since it was read.
		if w.ignorePods.Swap(false) {
			w.touch()
		}
		return false
	}
	p.logWait("reading Karpenter's objects", mirror.FirstCause(p.claimsFault, p.nodePoolsFault))
	p.logWait("reading Cluster API's Machines", p.machinesFault)
	if !p.reached(w.claims.patience) || !p.reached(w.nodePools.patience) || !p.reached(w.machines.patience) {
		return false
	}

	p.rules, p.pauses, p.nodes = rulesOf(policies, pauses), pauses, nodes
	p.policies = index(policies, func(v *policy) string { return v.Name })
	p.pools = index(pools, func(v *api.CurfewPool) string { return v.Name })
	p.nodePools = index(nodePools, func(v *nodePool) string { return v.Name })
	p.unplaced = lifecycle.Unplaced{}
	for _, pod := range pods {
		if pod.workload != "" {
			p.unplaced[pod.workload] = append(p.unplaced[pod.workload], pod.since)
		}
	}
	p.findMachines(machines)
	return true
}

// logWait says once what keeps the coordinator from an activity, and once that it is over.
func (p *pass) logWait(activity string, err error) {
	switch {
	case err == nil && p.waits[activity] != "":
		p.log.Info(activity + " again")
		delete(p.waits, activity)
	case err != nil && !mirror.Syncing(err) && p.waits[activity] != err.Error():
		p.log.Error("not "+activity, "waitingFor", err.Error())
		p.waits[activity] = err.Error()
	}
}

// plan asks the rules, and lists the writes with the most pressing first.
func (p *pass) plan() {
	ledgers := make(map[string]lifecycle.Ledger, len(p.pools))
	for name, obj := range p.pools {
		ledgers[name] = kube.Ledger(obj)
	}
	p.fleet, p.planned = lifecycle.Coordinate(p.rules, p.inputs, ledgers, p.unplaced, p.now), true
	p.wakeAt(p.fleet.Wake)
	p.followRemovals()

	report := &metrics.Report{Pauses: map[string]time.Time{}}
	memories, turns := map[string]*poolMemory{}, 0
	for i := range p.fleet.Pools {
		plan := &p.fleet.Pools[i]
		memory := p.remember(plan)
		memories[plan.Name], turns = memory, turns+len(plan.Ledger.Turns)
		p.storePool(plan, memory)
		if plan.Policy != nil {
			p.judgePolicy(plan, memory)
			report.Pools = append(report.Pools, metrics.Pool{PoolPlan: *plan, Overdue: memory.overdue})
		}
	}
	p.memories = memories
	if p.watches.ignorePods.Swap(turns == 0) && turns > 0 {
		p.watches.touch()
	}

	p.holdNodePools()
	p.guardClaims()
	p.markNodes()
	for _, pause := range p.pauses {
		p.reportPause(pause)
		if pause.InForce(p.now) {
			report.Pauses[pause.Name] = pause.object.CreationTimestamp.Time
		}
	}
	p.metrics.Planned(report)
}

// write adds a write that disrupts nothing, and is over within the time of one request.
func (p *pass) write(action, name string, send func(context.Context) error) {
	p.add(target{action, name}, func(ctx context.Context) error { return bounded(gate.Harmless(ctx), send) })
}

// disrupt adds a write that the gate refuses if the node is under a pause by the time it is sent.
func (p *pass) disrupt(action, node string, send func(context.Context) error) {
	p.add(target{action, node}, func(ctx context.Context) error { return bounded(gate.Disrupting(ctx, node), send) })
}

func (p *pass) add(t target, send func(context.Context) error) {
	p.writes, p.wanted[t] = append(p.writes, write{t, send}), true
}

func bounded(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(ctx)
}

func (p *pass) wakeAt(t time.Time) { p.wake = lifecycle.Sooner(p.wake, t) }

// reached reports whether t has come, and otherwise has the loop plan again then.
func (p *pass) reached(t time.Time) bool {
	if p.now.Before(t) {
		p.wakeAt(t)
		return false
	}
	return true
}

func index[V any](values []V, key func(V) string) map[string]V {
	indexed := make(map[string]V, len(values))
	for _, v := range values {
		indexed[key(v)] = v
	}
	return indexed
}
