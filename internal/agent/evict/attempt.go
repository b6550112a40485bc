package evict

import (
	"context"
	"errors"
	"fmt"
	"time"

	"curfew.dev/curfew/internal/agent/client"
	"curfew.dev/curfew/internal/times"
	"curfew.dev/curfew/internal/words"
	"curfew.dev/curfew/lifecycle/drain"
)

const (
	// markPatience is short because the delete waits for the mark, and matters more.
	markPatience = time.Second
	// backstop is when a request is repeated although nothing seems to have changed.
	backstop = 30 * time.Second
	// forceRetry is the longest wait after a delete has failed, unless many have; see pace.
	forceRetry = 2 * time.Second
)

// attempt is the state of the requests for one pod.
type attempt struct {
	Done
	// reported is set once Done is in a report, and leaving while the pod terminates.
	reported, leaving bool

	// action is that of the last request, serial its number, and cancel is set while it is in flight.
	action drain.Action
	serial int
	cancel context.CancelFunc
	sentAt time.Time

	retryAt  time.Time
	failures int
	failure  string

	// refusedBy names the budgets that refused the last eviction, and seen is their state when it was sent.
	refusedBy []string
	seen      string
	// refusal is what a webhook said instead.
	refusal string
	dryRun  drain.DryRun
	// marked is set once the pod is known to be a disruption target.
	marked bool
	// postponed is set once a wait that has no blocker is in a report.
	postponed bool
}

func (a *attempt) callOff() {
	if a.cancel != nil {
		a.cancel()
		a.cancel, a.retryAt = nil, time.Time{}
		a.serial++
	}
}

func (a *attempt) succeeded(action drain.Action) {
	a.Outcome = string(Evicted)
	if action == drain.Force {
		a.Outcome, a.Forced = string(Forced), true
	}
}

// answer takes in a reply, unless its request was called off.
func (a *attempt) answer(reply *Reply, now time.Time) {
	if reply.Result == Evicted || reply.Result == Forced {
		a.succeeded(reply.Action)
	}
	if reply.serial != a.serial {
		return
	}
	forcing := reply.Action == drain.Force
	a.cancel, a.retryAt = nil, now.Add(backstop)
	a.dryRun = max(a.dryRun, reply.dryRun)
	a.failure, a.refusedBy, a.refusal = reply.failure, reply.budgets, reply.refusal
	a.marked = forcing && reply.MarkErr == nil
	// A budget is watched. Nothing tells when a webhook has changed its mind, or an error has passed.
	if reply.Result == Evicted || reply.Result == Forced || reply.budgets != nil || reply.dryRun != drain.NotTried {
		a.failures = 0
		return
	}
	// A pod that is gone leaves the watch before this; a conflict that was about something else is tried again.
	wait := times.Doubled(time.Second, backstop, a.failures)
	if forcing {
		wait = min(wait, forceRetry)
	}
	a.failures++
	a.retryAt = now.Add(max(wait, min(reply.retryAfter, backstop)))
}

// take passes a reply to its attempt, and paces the requests that follow.
func (d *Drainer) take(a *attempt, reply *Reply, now time.Time) {
	awaited, failedBefore := reply.serial == a.serial, a.failures > 0
	a.answer(reply, now)
	switch {
	case !awaited:
	case reply.Action != drain.Force:
		d.crowds.answered(a.Pod.Namespace, now.Sub(a.sentAt), now)
	case reply.Result != Forced:
		a.retryAt = d.pace.next(a.retryAt)
	case failedBefore:
		d.hurry(now)
	}
}

// hurry repeats every failed delete at once, because one has just got through.
func (d *Drainer) hurry(now time.Time) {
	d.pace = pace{}
	for _, a := range d.pods {
		if a.action == drain.Force && a.failure != "" && a.cancel == nil {
			a.retryAt, a.failures = now, 0
		}
	}
}

// due reports whether the step's request should be sent now.
func (d *Drainer) due(a *attempt, step drain.Step, now time.Time) bool {
	switch {
	case step.Action != a.action:
		// A force does not wait for an eviction, however that is doing.
		a.callOff()
		a.failures = 0
		return true
	case a.cancel != nil:
		return false
	case !now.Before(a.retryAt):
		return true
	}
	return a.refusedBy != nil && d.budgets.reopened(step.Pod.UID, a.seen)
}

func (d *Drainer) send(lasting context.Context, a *attempt, step drain.Step, grace time.Duration) {
	ctx, cancel := context.WithCancel(lasting)
	a.serial++
	a.action, a.cancel, a.seen = step.Action, cancel, d.budgets.state(step.Pod.UID)
	reply, marked := Reply{Step: step, Grace: grace, serial: a.serial}, a.marked
	d.running.Go(func() {
		defer cancel()
		if step.Action == drain.Force && !marked {
			reply.MarkErr = d.mark(lasting, step)
		}
		ctx, cancel := context.WithTimeout(ctx, client.Patience)
		defer cancel()
		switch step.Action {
		case drain.Force:
			reply.classify(d.api.Delete(ctx, step.Pod, grace))
		case drain.Probe:
			reply.classifyDryRun(d.api.TryEviction(ctx, step.Pod, grace))
		default:
			reply.classify(d.api.Evict(ctx, step.Pod, grace))
		}
		d.mu.Lock()
		d.replies = append(d.replies, reply)
		d.mu.Unlock()
		d.running.Changed()
	})
}

var errMarkPending = errors.New("the request had no answer yet when the pod was deleted")

// mark makes the pod a disruption target. A request that is slow goes on beside the delete.
func (d *Drainer) mark(ctx context.Context, step drain.Step) error {
	message := fmt.Sprintf("curfew is retiring the node, and the pod's force time %s has come", words.FormatTime(step.ForceAt))
	done := make(chan error, 1)
	d.running.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, client.Patience)
		defer cancel()
		done <- d.api.MarkDisrupted(ctx, step.Pod, message)
	})
	select {
	case err := <-done:
		return err
	case <-time.After(markPatience):
		return errMarkPending
	}
}
