package timeline

import (
	"strings"
	"time"
)

// findAgain is how long a restarted agent gets to find the wait that its predecessor stored.
// A budget shows only once it has refused an eviction.
const findAgain = 2 * time.Second

// unsure marks a wait that ended while no agent looked.
const unsure = " (or a restart of the agent)"

// Keeper is an agent's timeline of the retirement that is under way.
type Keeper struct {
	Timeline Timeline
	// restarted is when the agent took over from another, until it knows whether that one's last wait still holds.
	restarted time.Time
}

// Begin returns the first timeline of a retirement. since is when that began, in whole seconds.
func Begin(waits What, since time.Time) Timeline { return Timeline("").Note(waits, since) }

// AfterRestart returns the keeper of an agent that finds a timeline on its Node as it starts.
func AfterRestart(stored Timeline, now time.Time) Keeper {
	return Keeper{Timeline: stored, restarted: now}
}

// Next notes what the node waits for now.
// told is the coordinator's timeline, and inTurn is set once the drain has begun.
func (k Keeper) Next(waits What, told Timeline, inTurn bool, now time.Time) Keeper {
	last := k.Timeline.Last()
	switch {
	case k.restarted.IsZero() || last.What == waits || last.Cause == "" || last.vague():
	case last.Cause == waits.Cause && now.Before(k.restarted.Add(findAgain)):
		return k
	default:
		marked := readWhat(strings.TrimSuffix(last.String(), unsure) + unsure)
		k.Timeline = k.Timeline.Note(marked, last.Since).Note(waits, k.restarted)
	}
	// The coordinator's last wait may have ended since it told of it.
	t := k.Timeline.Note(waits, now).Explained(told, told.Last().Since)
	if until := t.Last().Since; inTurn && t.Settled().Before(until) {
		// That was the offer, and it has no more to say of the time before.
		t = t.Explained(told, until).Explained(Begin(Coordinator, t.Start()), until)
	}
	return Keeper{Timeline: t}
}
