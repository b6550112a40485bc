// Package evict carries out the steps that the rules give for a node's pods. It remembers only
// which requests it has made, and so when to make them again; a restart costs one more round.
//
// It is a part of the agent, which alone can build the client that it needs.
package evict

import (
	"context"
	"slices"
	"sync"
	"time"

	"curfew.dev/curfew/internal/agent/background"
	"curfew.dev/curfew/internal/agent/client"
	"curfew.dev/curfew/internal/kube"
	"curfew.dev/curfew/lifecycle/drain"
	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/quorum"
)

// Done is one pod's whole part in a drain.
type Done struct {
	Pod     drain.Pod
	Since   time.Time
	Blocker drain.BlockerKind
	// Object names that blocker.
	Object string
	// Outcome is evicted, forced, left (by itself), stuck, or stayed (the drain was called off).
	Outcome string
	Forced  bool
}

// Drainer sends evictions and deletes. It never waits for one: the agent has a deadline to keep.
// Its methods are for one goroutine.
type Drainer struct {
	api     *client.Client
	budgets budgets
	around  around
	volumes volumes
	crowds  crowds
	pace    pace
	// confirmed lets the next Apply delete pods.
	confirmed bool
	pods      map[string]*attempt
	running   background.Runner

	mu      sync.Mutex
	replies []Reply
}

// New returns a drainer that calls changed, which must not block, when it has news.
func New(api *client.Client, nodeName string, changed func()) *Drainer {
	return &Drainer{
		api: api, running: background.Runner{Changed: changed}, pods: map[string]*attempt{},
		budgets: budgets{api: api, changed: changed},
		around:  around{api: api, changed: changed, node: nodeName},
		volumes: volumes{api: api, answers: map[claim]*asked{}},
		crowds:  crowds{api: api, sizes: map[string]*size{}, unanswered: map[string]int{}},
	}
}

// Confirm lets the next Apply delete pods. Call it when a fresh read of the API server has upheld that plan.
func (d *Drainer) Confirm() { d.confirmed = true }

// Doubt has the watches of budgets, and of what lies beyond the node, list again.
func (d *Drainer) Doubt() {
	d.budgets.watches.Doubt()
	d.around.siblings.Doubt()
	d.around.peers.Doubt()
}

// Observe takes in the replies that have come, and returns a node's pods, and their budgets, as the rules need them.
func (d *Drainer) Observe(n *node.Node, pods []Pod, now time.Time) (seen []drain.Pod, s quorum.Surroundings, report *Report) {
	report = &Report{}
	d.mu.Lock()
	report.Replies, d.replies = d.replies, nil
	d.mu.Unlock()
	for i := range report.Replies {
		if a := d.pods[report.Replies[i].Pod.UID]; a != nil {
			d.take(a, &report.Replies[i], now)
		}
	}

	seen = make([]drain.Pod, 0, len(pods))
	d.budgets.read()
	s, report.Failures = d.around.read(d.budgets.known)
	d.volumes.keepOnly(pods, now)
	for i := range pods {
		pod := pods[i].Pod
		d.volumes.match(&pod, pods[i].claims, n)
		switch {
		case pod.Terminating() || pod.Finished:
		case pod.Stays():
			// It counts among its budgets' healthy pods, but is no reason to watch them.
			kube.Budgets(pods[i].object(), d.budgets.known[pod.Namespace]).Judge(&pod)
		default:
			coverage, known := d.budgets.judge(&pods[i])
			coverage.Judge(&pod)
			pod.BudgetsUnknown = !known
			if a := d.pods[pod.UID]; a != nil {
				pod.Refusal, pod.DryRun = a.refusal, a.dryRun
				pod.EvictionFails = a.failure != "" && a.action != drain.Probe
				if !known {
					pod.ClosedBudgets = a.refusedBy
				}
			}
		}
		seen = append(seen, pod)
	}
	return seen, s, report
}

// Apply sends the requests that are due and adds to the report.
// With act false it calls off those in flight and sends none.
func (d *Drainer) Apply(ctx context.Context, plan *node.Plan, act bool, report *Report, now time.Time) {
	watched := slices.Clone(plan.Reads.Namespaces)
	current, window := make(map[string]bool, len(plan.Steps)), d.window(now)
	d.crowds.begin(d.pods, now)
	for _, step := range d.failedLast(plan.Steps) {
		current[step.Pod.UID] = true
		a := d.track(step, plan.Record.Drain, report, now)
		switch {
		case !act || !slices.Contains([]drain.Action{drain.Evict, drain.Probe, drain.Force}, step.Action):
			// One that has made the pod terminate is left to bring its reply.
			if !step.Pod.Terminating() {
				a.callOff()
			}
			continue
		case step.Action != drain.Force && a.cancel == nil && window.full():
			report.wakeBy(window.opens)
			report.Crowded = window.opens
		case !d.due(a, step, now):
			if a.cancel == nil {
				report.wakeBy(a.retryAt)
			}
		case step.Action == drain.Force && !d.confirmed:
			report.Unconfirmed = true
		case step.Action != drain.Force && d.crowds.full(step.Pod.Namespace, now):
			report.wakeBy(d.crowds.await(ctx, &d.running, step.Pod.Namespace, now))
		default:
			d.send(ctx, a, step, plan.Record.Drain.Grace(&step.Pod, now))
			a.sentAt = now
			window.add(a, now)
			d.crowds.add(a)
		}
		if a.failure != "" {
			report.Failures = append(report.Failures, a.failure)
		}
		if a.refusedBy != nil {
			watched = append(watched, step.Pod.Namespace)
		}
	}
	d.confirmed = false
	d.volumes.ask(ctx, &d.running, plan, report, now)
	d.forget(current, plan.Record.Phase.InTurn(), report)
	d.budgets.watch(ctx, &d.running.WaitGroup, watched, plan.NeedsBudgets)
	d.around.watch(ctx, &d.running.WaitGroup, plan.Reads, d.budgets.known)
	report.Failures = append(report.Failures, d.budgets.failures...)
	slices.Sort(report.Failures)
	report.Failures = slices.Compact(report.Failures)
}

// failedLast orders the steps so that pods whose requests keep failing take turns, after all others.
func (d *Drainer) failedLast(steps []drain.Step) []drain.Step {
	failedAt := func(step drain.Step) time.Time {
		if a := d.pods[step.Pod.UID]; a != nil && a.failure != "" {
			return a.sentAt
		}
		return time.Time{}
	}
	return slices.SortedStableFunc(slices.Values(steps), func(a, b drain.Step) int {
		return failedAt(a).Compare(failedAt(b))
	})
}

// track returns the pod's attempt, and reports what is new about it.
func (d *Drainer) track(step drain.Step, draining drain.Drain, report *Report, now time.Time) *attempt {
	a := d.pods[step.Pod.UID]
	if a == nil {
		a = &attempt{Done: Done{Pod: step.Pod, Since: draining.Started, Outcome: "left"}}
		if step.Pod.Created.After(draining.Started) {
			a.Since = now
		}
		d.pods[step.Pod.UID] = a
	}
	switch {
	case step.Action == drain.Abandon && !a.reported:
		a.Outcome, a.reported = "stuck", true
		report.Blocked, report.Done = append(report.Blocked, step), append(report.Done, a.Done)
	case step.Action == drain.Probe && a.failure == "": // It may turn out to be no job.
	case step.Blocker.Kind != "" && step.Blocker.Kind != a.Blocker:
		a.Blocker, a.Object = step.Blocker.Kind, step.Object()
		report.Blocked = append(report.Blocked, step)
	case step.Why != "" && !a.postponed:
		a.postponed = true
		report.Blocked = append(report.Blocked, step)
	}
	a.leaving = step.Pod.Terminating()
	return a
}

// forget reports the pods that are no longer the drain's business.
func (d *Drainer) forget(current map[string]bool, inTurn bool, report *Report) {
	for uid, a := range d.pods {
		if current[uid] {
			continue
		}
		switch gone := inTurn || a.leaving; {
		case gone && a.cancel != nil && a.action != drain.Probe:
			// The watch was quicker than the reply.
			a.succeeded(a.action)
		case !gone && a.Outcome == "left":
			a.Outcome = "stayed"
			a.callOff()
		}
		if !a.reported {
			report.Done = append(report.Done, a.Done)
		}
		delete(d.pods, uid)
	}
}

// Halt calls off every request in flight. They are made again by the next Apply that may act.
func (d *Drainer) Halt() {
	for _, a := range d.pods {
		a.callOff()
	}
}

// Wait returns when all that was started has ended, which it does when Apply's context does.
func (d *Drainer) Wait() { d.running.Wait() }
