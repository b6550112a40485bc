package evict

import (
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

func TestTimeOutsRestOnlyACrowdedNamespace(t *testing.T) {
	now := time.Now()
	for pods, rests := range map[int]bool{100: false, 5000: true} {
		s := &size{counted: true, pods: pods}
		c := crowds{sizes: map[string]*size{"shop": s}}
		reply := Reply{Step: drain.Step{Pod: drain.Pod{Namespace: "shop"}, Action: drain.Evict}}
		reply.classify(apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0))
		var longest time.Duration
		for range 100 {
			c.take(&reply, now)
			longest = max(longest, s.restEnds.Sub(now))
		}
		if c.full("shop", now) != rests || c.full("shop", now.Add(longestRest)) || longest > firstRest != rests {
			t.Errorf("in a namespace of %d pods, evictions rest for up to %s", pods, longest)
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
