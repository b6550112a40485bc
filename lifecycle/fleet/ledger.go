package fleet

import (
	"time"

	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
)

// Ledger is what the coordinator remembers of a pool. It is stored in the CurfewPool.
type Ledger struct {
	Turns []Turn
	// Opened is set while waiting nodes are uncordoned to make room for displaced pods.
	Opened bool
	// DriftSince is when the first node of the current wave of drift was drained, and
	// DriftQuietSince since when no node has been drifted.
	DriftSince, DriftQuietSince time.Time
	// Generation is that of the policy which the ledger was planned for.
	Generation int64

	// Outage is set while the outage guard holds, and OutageEnded is when it last let go.
	Outage      bool
	OutageEnded time.Time
	// YoungRepairs counts the nodes that were repaired soon after their birth, the last of them at YoungRepairAt.
	YoungRepairs  int
	YoungRepairAt time.Time
	// Waits times the waits whose beginning no Node shows.
	Waits []TimedWait
}

// Turn is one node's permission to be out.
type Turn struct {
	Node, UID string
	Reason    policy.Reason
	// Granted also identifies the turn.
	Granted time.Time
	// Topology keeps the labels that the budgets count by, for when the node is gone.
	Topology map[string]string
	// Displaced is what the function Displaced gave at the offer.
	Displaced string
	// Left is when the node was first seen gone or back in service.
	Left time.Time
	// Released is set by a person to end the turn.
	Released bool

	// Stage is what StageOf last gave, and Wait what the turn then waited for.
	Stage Stage
	Wait  node.Wait
	// AnyTime is set for a turn that may be offered outside a window.
	AnyTime bool
	// RoomSince is when the search for spare capacity began.
	RoomSince time.Time
	// Offered is zero for a turn that was offered as it was granted.
	Offered time.Time
	// Started is when the drain began, Drained when it ended, and Cleared since when the AfterDrain hooks have passed.
	Started, Drained, Cleared time.Time
	// Dead is since when the coordinator has run the turn in the place of a dead node's agent.
	Dead time.Time
	// Stopped is set once a hold or an outage has stopped the turn of a node that is NotReady. Its deadline then starts again.
	Stopped bool
	// Baselines holds how many Ready pods each displaced workload had at the offer, by "namespace/Kind/name".
	Baselines map[string]int
	Hooks     []HookState
	Life      Life
}

// Essentials is the ledger without what it only shows. While those stay the same, its write can wait for another.
func (l *Ledger) Essentials() Ledger {
	kept := *l
	kept.Waits, kept.Turns = nil, nil
	for _, turn := range l.Turns {
		if !turn.unoffered() {
			turn.Stage = ""
		}
		turn.Wait, turn.Started = node.Wait{}, time.Time{}
		kept.Turns = append(kept.Turns, turn)
	}
	return kept
}
