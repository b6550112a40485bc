package evict

import (
	"slices"
	"testing"
	"time"

	"curfew.dev/curfew/lifecycle/drain"
)

func TestALargerNamespaceHasFewerEvictionsUnderWay(t *testing.T) {
	const unbounded = 110
	for known, want := range map[*size]int{
		nil:                          1,
		{}:                           1,
		{counted: true, pods: 500}:   unbounded,
		{counted: true, pods: 1000}:  8,
		{counted: true, pods: 3000}:  2,
		{counted: true, pods: 30000}: 1,
	} {
		c := crowds{sizes: map[string]*size{"shop": known}, unanswered: map[string]int{"other": 3}}
		for !c.full("shop", time.Now()) && c.unanswered["shop"] < unbounded {
			c.unanswered["shop"]++
		}
		if got := c.unanswered["shop"]; got != want {
			t.Errorf("with %+v, %d evictions are under way; want %d", known, got, want)
		}
	}
}

func TestOnlyASlowAnswerInACrowdedNamespaceBringsARest(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		pods  int
		took  time.Duration
		rests bool
	}{{100, 34 * time.Second, false}, {5000, 10 * time.Second, false}, {5000, 34 * time.Second, true}} {
		all := crowds{sizes: map[string]*size{"shop": {counted: true, pods: c.pods}}}
		all.answered("shop", c.took, now)
		if all.full("shop", now) != c.rests || all.full("shop", now.Add(restFactor*c.took)) {
			t.Errorf("with %+v, the rest ends after %s", c, all.sizes["shop"].restEnds.Sub(now))
		}
	}
}

// With room for one eviction, a pod for which a webhook hangs would otherwise keep it.
func TestPodsWhoseEvictionsFailGoLastAndTakeTurns(t *testing.T) {
	now := time.Now()
	d := &Drainer{pods: map[string]*attempt{
		"just failed":    {failure: "time out", sentAt: now},
		"failed earlier": {failure: "time out", sentAt: now.Add(-time.Minute)},
		"refused":        {sentAt: now},
	}}
	var steps []drain.Step
	for _, uid := range []string{"just failed", "refused", "failed earlier", "new"} {
		steps = append(steps, drain.Step{Pod: drain.Pod{UID: uid}})
	}
	var got []string
	for _, step := range d.failedLast(steps) {
		got = append(got, step.Pod.UID)
	}
	if want := []string{"refused", "new", "failed earlier", "just failed"}; !slices.Equal(got, want) {
		t.Errorf("the order is %q; want %q", got, want)
	}
}
