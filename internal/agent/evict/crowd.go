package evict

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"curfew.dev/curfew/internal/agent/background"
	"curfew.dev/curfew/internal/agent/client"
	"curfew.dev/curfew/lifecycle/drain"
)

// crowdBudget bounds the unanswered evictions in a namespace, times its pods. For each eviction, the admission policy
// that confines the agent goes through all of those, which for this many takes the API server half a CPU second.
// Evictions that share its CPU with too many others all time out, and their work goes on beside that of their repeats.
const crowdBudget = 8000

// After a slow answer in such a namespace, its evictions rest for a random time, of up to restFactor times as long.
// So the agents of many nodes thin out until the API server keeps up.
const (
	// slowAnswer is longer than the default time-out of a webhook, which costs the API server nothing.
	slowAnswer = 12 * time.Second
	restFactor = 10
)

// crowds holds evictions back in the namespaces that have many pods.
// It counts those once in a drain, when a second eviction would be under way there.
type crowds struct {
	api *client.Client
	// sizes and unanswered go by namespace.
	sizes      map[string]*size
	unanswered map[string]int
}

type size struct {
	pods    int
	counted bool
	background.Request[int]
	// restEnds is when the next eviction may be sent.
	restEnds time.Time
}

// crowded is false for a small namespace. There evictions are slow for some other cause, and the window paces them.
func (s *size) crowded() bool { return s.pods*windowSize > crowdBudget }

// answered notes how long an eviction took, whatever came of it.
func (c *crowds) answered(namespace string, took time.Duration, now time.Time) {
	if s := c.sizes[namespace]; s != nil && s.crowded() && took > slowAnswer {
		s.restEnds = now.Add(rand.N(restFactor * min(took, client.Patience)))
	}
}

// begin starts a pass with the requests that are under way.
func (c *crowds) begin(attempts map[string]*attempt, now time.Time) {
	if len(attempts) == 0 {
		clear(c.sizes)
	}
	for _, s := range c.sizes {
		if got, came := s.Poll(); came {
			s.pods, s.counted = got.Value, got.Err == nil
			s.BackOff(time.Second, backstop, now)
		}
	}
	clear(c.unanswered)
	for _, a := range attempts {
		c.add(a)
	}
}

func (c *crowds) add(a *attempt) {
	if a.cancel != nil && a.action != drain.Force {
		c.unanswered[a.Pod.Namespace]++
	}
}

// full reports whether an eviction in this namespace has to wait, for the answer to another or for a rest to end.
func (c *crowds) full(namespace string, now time.Time) bool {
	busy, s := c.unanswered[namespace], c.sizes[namespace]
	if s == nil || !s.counted {
		return busy > 0
	}
	return now.Before(s.restEnds) || s.crowded() && busy > 0 && (busy+1)*s.pods > crowdBudget
}

// await has a full namespace counted in the background, unless it has been. It returns when to look again.
func (c *crowds) await(ctx context.Context, running *background.Runner, namespace string, now time.Time) time.Time {
	s := cmp.Or(c.sizes[namespace], &size{})
	c.sizes[namespace] = s
	switch {
	case now.Before(s.restEnds):
		return s.restEnds
	case s.counted:
		return time.Time{}
	}
	return s.Send(running, now, func() (int, error) {
		ctx, cancel := context.WithTimeout(ctx, client.Patience)
		defer cancel()
		return c.api.CountPods(ctx, namespace)
	})
}
