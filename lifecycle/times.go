package lifecycle

import "time"

// Throughout this package the zero time means "none" or "never".

// Sooner returns the earlier of two times, of which either may be none.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// compareSoonest orders times, with none last.
func compareSoonest(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// reached reports whether t is set and has come.
func reached(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// second drops what an RFC 3339 annotation cannot keep, so that a time read back equals the one written.
func second(t time.Time) time.Time { return t.Truncate(time.Second).UTC() }

// alarm collects the earliest future moment at which an answer may change.
type alarm struct{ now, at time.Time }

func (a *alarm) set(times ...time.Time) {
	for _, t := range times {
		if t.After(a.now) {
			a.at = Sooner(a.at, t)
		}
	}
}

// Meter is a counter of elapsed time that never falls and needs no writes while it runs.
type Meter struct {
	// Base is what was counted before Since.
	Base time.Duration `json:"base,omitzero"`
	// Since is when the meter starts or started to run. Zero: it stands still.
	Since time.Time `json:"since,omitzero"`
}

// At reads the meter.
func (m Meter) At(now time.Time) time.Duration {
	if !reached(m.Since, now) {
		return m.Base
	}
	return m.Base + now.Sub(m.Since)
}

// from makes the meter run from since. Time that it has counted is neither lost nor counted twice.
func (m Meter) from(since, now time.Time) Meter {
	if m.Since.Equal(since) {
		return m
	}
	return Meter{Base: max(0, m.At(now)-Meter{Since: since}.At(now)), Since: since}
}
