package room

import (
	"cmp"
	"time"

	"curfew.dev/curfew/internal/times"
	"curfew.dev/curfew/lifecycle/drain"
	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
	"curfew.dev/curfew/lifecycle/wait"
	"curfew.dev/curfew/lifecycle/workload"
)

// answerTime is how long an autoscaler gets to show that a machine is on its way.
const answerTime = 20 * time.Second

// State is how far the search for room for one node's pods has come.
type State struct {
	// Ready is set once every placeholder has a Ready node. Until then Lacking says why not, if that is known.
	Ready   bool
	Lacking string
	// Refused is set while an autoscaler refuses to add a node for a placeholder. Hopeless is set
	// once each that lacks a node has done so for a while, with no machine on its way.
	Refused, Hopeless bool
	// SteeredInVain is set instead if placeholders might find room once they are no longer steered.
	SteeredInVain bool
	// Spare is a clause about the spare machine that the node's group was asked for.
	Spare string
	// Keep names the nodes that received placeholders whose pods have yet to move.
	// Until a new leader has read the placeholders, MayKeep names all that could be among them.
	Keep, MayKeep []string
	// Unseen is set while the placeholders, or the node's pods, have yet to be read.
	// Pods holds, by UID, how the room of each pod of a drain stands.
	Unseen bool
	Pods   map[string]Access
	// Expected lists the workloads whose pods had room made for them, and can use it while the old Node exists.
	Expected []workload.ID
}

// Access is how a pod's room stands once the drain has begun.
type Access int

// The states of a pod's room.
const (
	// Free is room that the pod's replacement can take, or that it needs no placeholder for.
	Free Access = iota
	// Held is still its placeholder's.
	Held
	// Lost is being sought anew.
	Lost
	// None is that of a pod whose drain began without.
	None
)

// Of says how the room of the pod with this UID stands.
func (s *State) Of(uid string) Access {
	if s.Unseen {
		return Held
	}
	return s.Pods[uid]
}

// Search is one turn's search for room.
type Search struct {
	Pool, Node, UID string
	// Granted is when the turn began, or room was first made ahead for it.
	Granted time.Time
	// Preparing is set until the turn is offered, and Closed while its node is cordoned.
	Preparing, Closed bool
	// Ahead is set while the node has no turn yet, and Cramped while its pool cannot grow.
	Ahead, Cramped bool
	Rules          drain.Rules
}

// ID is the same for as long as the turn lasts, and for no other turn.
func (s *Search) ID() string { return s.UID + "@" + s.Granted.UTC().Format(time.RFC3339Nano) }

// Wanted reports whether the policy of a node asks for room, and nothing holds the node.
func Wanted(s *node.Standing) bool {
	return !s.Hold.Waiting() && s.Policy != nil && s.Policy.Surge != nil && s.Policy.Surge.Capacity
}

// Outranked reports whether the node's maxAge has come, or a notice leaves it only the time that its drain may need.
func Outranked(s *node.Standing, clock *times.Alarm) bool {
	if s.Interrupted || clock.Passed(s.MaxAgeAt) {
		return true
	}
	return !s.NoticeAt.IsZero() && clock.Passed(s.NoticeAt.Add(-cmp.Or(s.Policy.TGP, node.TakeUpTime)))
}

// Await returns what a search that began at since still waits for. last is what the node's turn waited for before.
func (s *State) Await(n *node.Node, p *policy.Policy, since time.Time, last wait.Wait, clock *times.Alarm) wait.Hold {
	text := "room for the pods of " + n.Name
	late := clock.Passed(since.Add(p.Surge.Timeout))
	reboots := p.Finish == policy.FinishSignalHost
	switch {
	// A reboot brings its own room back.
	case s.Ready, late && !p.Surge.Wait, reboots && s.Hopeless:
		return wait.Hold{}
	case !n.Closed() && clock.Passed(since.Add(node.TakeUpTime)):
		text = "the agent to cordon " + n.Name + ", so that room can be found for its pods"
		late = true
	case s.Lacking != "":
		text += ": " + s.Lacking
		if s.Spare != "" {
			text += "; " + s.Spare
		}
		late = late || s.Refused && p.Surge.Wait && !reboots
		if late {
			text += "; add room, or write surge.onTimeout: Drain"
		}
	case last.Cause == wait.Capacity:
		// A new leader has yet to look, and has nothing better to say than what the Node shows.
		text = cmp.Or(n.OwnGrant().WaitingFor, text)
	}
	return wait.Hold{Wait: wait.For(wait.Capacity, text), Overdue: late}
}
