package fleet

import (
	"slices"
	"time"

	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
)

// etcd refuses an object of over 1.5 MiB, and a CurfewPool that cannot be written lets no turn move or end. So each
// part that grows has a share of its own: turns, their workloads, and the names of forced pods (see maxForcedNames).
// Turns that are Preparing have no workloads yet, so they can never use up the share that their offers need.
const (
	maxTurns = 1000
	// turnBytes is the most that a turn takes without its workloads and hooks.
	turnBytes = 900
	// hookBytes is what each hook adds, and holdBytes what the one that holds the turn adds to that.
	hookBytes      = 350
	maxHookMessage = 500
	holdBytes      = 2*maxHookMessage + 200

	maxWorkloadBytes = 192 << 10
)

// mostTurns is how many turns a pool under this policy may have open.
func mostTurns(p *policy.Policy) int {
	if len(p.Hooks) == 0 {
		return maxTurns
	}
	return maxTurns * turnBytes / (turnBytes + holdBytes + len(p.Hooks)*hookBytes)
}

// workloadBytes is what the turn's Displaced and Baselines take as JSON.
func (t *Turn) workloadBytes() int {
	size := len(t.Displaced)
	for name := range t.Baselines {
		size += len(name) + len(`"":100,`)
	}
	return size
}

// full reports whether the ledger has no room for the workloads of another turn.
func (l *Ledger) full() bool {
	size := 0
	for k := range l.Turns {
		size += l.Turns[k].workloadBytes()
	}
	return size >= maxWorkloadBytes
}

func ledgerFullWait() node.Wait {
	return waitFor(node.CauseBudget, "a turn to end: the pool follows as many workloads as its CurfewPool can hold")
}

// Fitted returns the ledger to store once the caller has filled in the turns that Offering names.
// Offers whose workloads would make it too large are left for a later plan.
func (p *PoolPlan) Fitted() Ledger {
	fitted := p.Ledger
	fitted.Turns = nil
	size := 0
	for k := range p.Ledger.Turns {
		if !slices.Contains(p.Offering, k) {
			size += p.Ledger.Turns[k].workloadBytes()
		}
	}
	for k, turn := range p.Ledger.Turns {
		switch {
		case !slices.Contains(p.Offering, k):
		case size < maxWorkloadBytes:
			size += turn.workloadBytes()
		case !turn.Started.IsZero():
			turn.Baselines = nil // Its agent began by itself, and it must be counted.
		case slices.Contains(p.Begun, k):
			continue
		default:
			turn.Stage, turn.Offered, turn.Dead, turn.Displaced, turn.Baselines = Preparing, time.Time{}, time.Time{}, "", nil
		}
		fitted.Turns = append(fitted.Turns, turn)
	}
	return fitted
}
