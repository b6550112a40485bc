package report

import (
	"cmp"
	"slices"

	"curfew.dev/curfew/lifecycle"
)

// Node says where node i stands.
func (w *World) Node(i int) Node {
	plan, rec := &w.Fleet.Nodes[i], w.Facts[i].OwnRecord()
	s := &plan.Standing
	n := Node{
		Name: w.Facts[i].Name, Phase: plan.Phase, Reason: s.Reason,
		Born: s.Born, Expiry: s.Expiry, Due: s.DueAt, Deadline: rec.Drain.Deadline, MaxAge: s.MaxAgeAt,
		Place: plan.Place, MissesMaxAge: plan.MissesMaxAge,
	}
	if s.Policy != nil {
		n.Policy = s.Policy.Name
	}
	for _, notice := range rec.Notices {
		n.Notices = append(n.Notices, Notice{notice.ID, notice.Kind, notice.NotBefore.UTC()})
	}
	n.Agent, _ = w.Agent(i)
	n.WaitingFor = w.wait(i, n.Agent)
	return n
}

// wait picks, from what the rules, the ledger and the agent say, the thing that has to happen next.
func (w *World) wait(i int, agent Liveness) Wait {
	n, plan := &w.Facts[i], &w.Fleet.Nodes[i]
	s, phase := &plan.Standing, n.Phase()
	_, granted := w.turns[n.UID]
	dead := agent == Down || agent == Silent
	// These only the agent can move on: a drain, a cordon that has lost its ground, and a turn to take up.
	agentsMove := phase == lifecycle.Draining || phase == lifecycle.Forcing ||
		phase.IsCordoned() && (s.Hold.Waiting() || s.Reason == "") ||
		!phase.InTurn() && s.Queued() && (granted || plan.Wait.Cause == lifecycle.CauseTurn)
	switch {
	case n.Deleting:
		return Wait{lifecycle.CauseDeleting, "its removal, which has begun"}
	case dead && agentsMove:
		return Wait{lifecycle.CauseSilent, "its agent, which is not running"}
	case s.Reason == "" && (s.Hold.Cause == lifecycle.CauseNoPolicy || s.Hold.Cause == lifecycle.CauseObserve):
		return Wait{}
	case s.Hold.Waiting():
		return waitOf(s.Hold)
	case phase == lifecycle.Drained && s.MayRemove(n) && w.Coordinator() == Down:
		return Wait{lifecycle.CauseRemoval, "removal by the coordinator, which is not running"}
	case phase == lifecycle.Drained:
		return Wait{lifecycle.CauseRemoval, cmp.Or(w.said(i), "its removal")}
	case phase.InTurn():
		return Wait{lifecycle.CausePods, cmp.Or(w.said(i), "its pods to leave")}
	case plan.Wait.Waiting():
		return waitOf(plan.Wait)
	case s.Reason == "":
		return Wait{}
	case granted && w.Facts[i].OwnRecord().TurnID.Before(w.turns[n.UID].Granted):
		return Wait{lifecycle.CauseTurn, "its agent to take up its turn"}
	case granted:
		return Wait{lifecycle.CauseTurn, "the end of its last turn"}
	case w.Coordinator() == Down:
		return Wait{lifecycle.CauseTurn, "the coordinator, which is not running"}
	}
	return Wait{lifecycle.CauseTurn, "the coordinator to grant its turn"}
}

var urgency = []lifecycle.Phase{lifecycle.Forcing, lifecycle.Draining, lifecycle.Drained}

// compareUrgency puts the nodes in a turn first, then those that are due in the order of their
// queues, then those in trouble, then the rest by when they become due.
func compareUrgency(a, b Node) int {
	rank := func(n *Node) int {
		switch i := slices.Index(urgency, n.Phase); {
		case i >= 0:
			return i
		case n.Reason != "" && (n.Place > 0 || n.WaitingFor.Cause == lifecycle.CauseTurn || n.WaitingFor.Cause == lifecycle.CauseSilent):
			return len(urgency)
		case n.Reason != "":
			return len(urgency) + 1
		case len(n.Notices) > 0 || n.MissesMaxAge || n.Policy != "" && (n.Agent == Down || n.Agent == Silent):
			return len(urgency) + 2
		}
		return len(urgency) + 3
	}
	return cmp.Or(cmp.Compare(rank(&a), rank(&b)), lifecycle.CompareDueAt(a.Deadline, b.Deadline), cmp.Compare(a.Place, b.Place),
		lifecycle.CompareDueAt(a.Due, b.Due), cmp.Compare(a.Name, b.Name))
}
