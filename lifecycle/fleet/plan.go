// Package fleet plans for all nodes at once.
// Plan is a short list of steps over the other rules, and Grant is all that an agent is told.
package fleet

import (
	"cmp"
	"slices"
	"time"

	"curfew.dev/curfew/internal/times"
	"curfew.dev/curfew/lifecycle/ahead"
	"curfew.dev/curfew/lifecycle/budget"
	"curfew.dev/curfew/lifecycle/guard"
	"curfew.dev/curfew/lifecycle/hook"
	"curfew.dev/curfew/lifecycle/machine"
	"curfew.dev/curfew/lifecycle/member"
	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
	"curfew.dev/curfew/lifecycle/room"
	"curfew.dev/curfew/lifecycle/stall"
	"curfew.dev/curfew/lifecycle/wait"
)

// Plan plans turns, cordons and removals for all nodes. It takes O(n log n) time and changes nothing in the view.
func Plan(v View, now time.Time) *Fleet {
	clock := &times.Alarm{Now: now}
	f := survey(&v, clock)

	// The turns that have displaced pods come first, in every pool. What they wait for holds the others up.
	unrecovered := recoveries{byNode: map[string]wait.Hold{}}
	for _, p := range f.Pools {
		p.Failures = guard.FailuresOf(FactsOf(p.Members), clock)
		guardPool(p, followOffered(f, p, &unrecovered, clock), &v)
	}
	for _, p := range f.Pools {
		unrecovered.addFailures(p.Failures, &v)
	}
	hosts := roomHosts(v.Rooms)
	for _, m := range f.Members {
		certain, hosting := hosts[m.Node.Name]
		// One that is to close, or has room made for its own pods, is kept for that reason.
		hosting = certain || hosting && !m.Node.OwnGrant().Cordon && m.Ahead.IsZero()
		m.Awaited = unrecovered.on(m.Node.Name)
		m.Needed = v.Needed[m.Node.Name] || hosting
	}
	controlPlane := guard.ControlPlaneOf(FactsOf(f.Members))
	if !v.Hooks.AsStored {
		controlPlane.KeepQuorum()
	}
	// Then those that prepare, and only then new ones: a relabelled node must not get a second turn from its new pool.
	for _, p := range f.Pools {
		followCanary(p, &v, clock)
		followPreparing(f, p, clock)
	}
	for _, p := range f.Pools {
		planPool(f, p, &v, clock)
		planSpares(f, p)
		tally(p, v.MissingRights)
		p.Ledger.Waits = p.stopwatch.Stored()
	}

	controlPlane.AskForPods()
	discardStrayJobs(f, &v.Hooks)
	for _, m := range f.Members {
		m.Grant = Grant(m, &v.Hooks, clock)
		_, hosting := hosts[m.Node.Name]
		m.Keep = m.Standing.Keep || m.Orders.Keep || !m.Ahead.IsZero() || hosting && !m.Node.Deleting
	}
	for _, p := range f.Pools {
		followRotation(f, p, now)
	}
	f.Wake = clock.At
	return f
}

// guardPool works out what forbids every new turn in a pool. unrecovered is a recovery that is past its limit.
func guardPool(p *Pool, unrecovered wait.Wait, v *View) {
	p.Around.Full = p.Ledger.full()
	if !p.Valid() || p.Policy.Unlimited() {
		return
	}
	stranded, _ := guard.Stranded(p.Policy, p.Ledger.Turns, v.Machines, v.Unplaced, v.Coming)
	// Those that do not hold a dead node come last.
	first := wait.Hold{Wait: cmp.Or(guard.Clock(v.Skew), p.Around.Outage, p.Around.VolumesUnknown)}
	recovery := wait.Hold{Wait: unrecovered, Overdue: unrecovered.Waiting()}
	p.Around.Guard = cmp.Or(first, stranded, recovery, p.Failures.Stop)
}

// planPool decides all that is left once the open turns have moved on.
func planPool(f *Fleet, p *Pool, v *View, clock *times.Alarm) {
	p.AwaitingRemoval = namesOf(p.Members, func(m *Member) bool { return m.Node.AwaitsRemoval() })
	if !p.Valid() {
		p.Ledger.Ahead = ahead.State{}
		if p.Policy != nil {
			p.Wait, p.Stall = node.InvalidWait(p.Policy), node.InvalidWait(p.Policy)
		}
		return
	}
	facts, ledger := FactsOf(p.Members), &p.Ledger
	edited := ledger.Generation != p.Policy.Generation
	ledger.Generation = p.Policy.Generation
	ledger.Repairs = ledger.Repairs.Next(facts, edited, clock)

	// 1. Who is out, with a turn or without.
	p.Usage = budget.NewUsage(p.Policy, facts, &ledger.Budgets, clock.Now)
	gone, removedForDrift := countTurns(f, p, true, clock)
	for _, m := range p.Members {
		followDrain(f, p, m, clock)
		p.Usage.Count(&m.Facts, clock)
	}

	// 2. Who is due: drift may have to stop, and maxAge may need nodes early.
	ledger.Drift = ledger.Drift.Next(facts, removedForDrift, edited, clock)
	bornDrifted, staying := ledger.Drift.Stop(facts, clock)
	for _, m := range staying {
		m.DriftStopped = true
	}
	p.PlanBack(p.Members, clock)

	// 3. Who starts.
	gate := p.Gate(clock)
	gate.Slots = p.forAhead(facts, nil, clock.Now).Slots(clock)
	waiting := grantTurns(f, p, facts, gate, clock)
	timeQueue(p, clock)
	ledger.Canary.Close(p.forCanary(v), clock.Now)

	// 4. Whether a person is needed.
	stranded, since := guard.Stranded(p.Policy, ledger.Turns, v.Machines, v.Unplaced, v.Coming)
	var stopped bool
	p.Stall, p.Wait, stopped = stall.Find(&stall.Pool{
		Members: facts, Queue: waiting, Tied: FactsOf(p.tied), Turns: ledger.Turns, Gate: gate,
		Guard: p.Around.Guard, Outage: p.Around.Outage, Stranded: stranded, BornDrifted: bornDrifted,
		Canary: canaryStall(p, clock), Overdue: waitsOf(p.overdue), Setbacks: p.Failures.Setbacks,
		AwaitingRemoval: p.AwaitingRemoval, Stopwatch: p.stopwatch, Clock: clock,
	})

	// 5. Who gets room ahead, and who is cordoned meanwhile.
	ledger.Opened = budget.Opened(ledger.Opened, since, clock)
	halt := haltOf(p, stopped, &v.Hooks)
	next := p.forAhead(facts, waiting, clock.Now)
	next.Moving = halt == budget.Moving && !ledger.Opened
	planAhead(f, p, next, gate, v.Hooks.AsStored, clock)
	for m, order := range budget.Cordons(gate, facts, gone, ledger.Opened, halt) {
		f.Member(m.Node.UID).Cordon = order
	}
	clock.Set(p.Policy.NextChange(clock.Now))
}

// haltOf says what keeps the pool's queue from moving. A check that has failed counts until it has passed for
// as long as its hook asks: if a cordon made it fail, a cordon that came back sooner would do so again.
func haltOf(p *Pool, stalled bool, found *hook.Findings) budget.Halt {
	holds, fails, overdue := false, false, false
	for k := range p.Ledger.Turns {
		t := &p.Ledger.Turns[k]
		state, held := t.Hooks.Holding()
		isItsCheck := func(h policy.Hook) bool { return h.Name == state.Name && h.IsCheck() }
		if !held && slices.ContainsFunc(p.Policy.Hooks, isItsCheck) {
			holds = true
			fails = fails || found.Answers[t.HookKey(state.Name)].Why != ""
			isOwn := func(late overdueWait) bool { return late.Text == t.Wait.OfNode(t.Node).Text }
			overdue = overdue || slices.ContainsFunc(p.overdue, isOwn)
		}
	}
	p.Ledger.HookFails = fails || holds && p.Ledger.HookFails
	switch {
	case p.Ledger.HookFails && overdue:
		return budget.HaltedByHook
	case p.Ledger.HookFails || stalled:
		return budget.Halted
	}
	return budget.Moving
}

// grantTurns gives a turn to each member that may have one, and returns the others that wait, in order.
func grantTurns(f *Fleet, p *Pool, facts []*member.Facts, gate *budget.Gate, clock *times.Alarm) []*member.Facts {
	budget.NewQueue(facts, clock.Now).Serve(gate, func(m *member.Facts) {
		gate.Slots.Take(m)
		begin(f, p, f.Member(m.Node.UID), clock)
	})
	waiting := slices.DeleteFunc(slices.Clone(facts), func(m *member.Facts) bool { return !m.InLine() })
	p.Usage.ForgetZones(waiting, clock)
	for _, m := range waiting {
		m.OutOfSequence = gate.OutOfSequence(m)
	}
	waiting = budget.InOrder(waiting)
	for k, facts := range waiting {
		m := f.Member(facts.Node.UID)
		m.Refusal, m.Place = gate.Refusal(facts), k+1
		p.Queue = append(p.Queue, m)
		m.Orders.Announce = m.Refusal.Cause == wait.MachineHook && !m.Doubt().Waiting()
	}
	p.Allowance, p.Out = p.allowanceFor(waiting, clock.Now), p.Usage.Out()
	return waiting
}

// tally counts and names the members.
func tally(p *Pool, missingRights map[machine.Kind]string) {
	p.Phases = map[node.Phase]int{}
	for _, m := range p.Members {
		p.Phases[m.Phase]++
		if len(missingRights) > 0 && p.Policy.Finish == policy.FinishDelete {
			p.MissingRights = cmp.Or(p.MissingRights, missingRights[m.Machine.Kind])
		}
		if m.KeptFor != "" && m.Standing.Reason != "" && !m.Standing.Hold.Waiting() {
			p.Kept = append(p.Kept, m)
		}
	}
	p.Silent = namesOf(p.Members, func(m *Member) bool { return m.Silent })
	p.MissingMaxAge = namesOf(p.Members, func(m *Member) bool { return m.MissesMaxAge })
}

func namesOf(all []*Member, test func(*Member) bool) (names []string) {
	for _, m := range all {
		if test(m) {
			names = append(names, m.Node.Name)
		}
	}
	slices.Sort(names)
	return names
}

// roomHosts names the nodes that received placeholders. An autoscaler would take one for unneeded.
// The value is false for one that only may have, by a search that has yet to read its placeholders.
func roomHosts(rooms map[string]room.State) map[string]bool {
	hosts := map[string]bool{}
	for _, r := range rooms {
		for _, name := range r.MayKeep {
			hosts[name] = false
		}
	}
	for _, r := range rooms {
		for _, name := range r.Keep {
			hosts[name] = true
		}
	}
	return hosts
}
