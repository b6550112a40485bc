package mirror

import (
	"context"
	"math/rand/v2"
	"time"
)

// Scout is any Mirror.
type Scout interface {
	// state returns whether it is in sync, and a channel that is closed when it next comes into sync.
	state() (bool, <-chan struct{})
}

func (m *Mirror[T, V]) state() (bool, <-chan struct{}) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.err == nil, m.synced
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror[T, V]) Run(ctx context.Context) {
	const (
		firstWait, longestWait, urgentWait = 2 * time.Second, 16 * time.Second, time.Second
		// What breaks a steady watch, such as an API server's restart, breaks a whole fleet's at once.
		steady, steadyWait = 30 * time.Second, 10 * time.Second
	)
	for wait := firstWait; ; wait = min(2*wait, longestWait) {
		began := time.Now()
		err := m.follow(ctx)
		if ctx.Err() != nil {
			m.setErr(ErrSyncing)
			return
		}
		if m.Err() == nil && time.Since(began) > steady {
			wait = steadyWait
		}
		m.setErr(explain(m.config.Resource, err))
		if m.config.Urgent != nil && m.config.Urgent() {
			wait = urgentWait
		}
		// The jitter keeps a fleet from coming back at once when the API server does.
		m.pause(ctx, between(wait/4, wait))
	}
}

// pause returns after the span, or sooner if the scout comes into sync, but not while the scout is out of it.
func (m *Mirror[T, V]) pause(ctx context.Context, span time.Duration) {
	inSync, back := true, (<-chan struct{})(nil)
	if m.config.Scout != nil {
		_, back = m.config.Scout.state()
	}
	select {
	case <-ctx.Done():
	case <-back:
	case <-time.After(span):
	}
	if m.config.Scout != nil {
		inSync, back = m.config.Scout.state()
	}
	if !inSync {
		select {
		case <-ctx.Done():
		case <-back:
		}
	}
}

func between(least, most time.Duration) time.Duration { return least + rand.N(most-least) }
