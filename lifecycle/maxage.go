package lifecycle

import (
	"cmp"
	"slices"
	"time"
)

// slack is the time that a plan allows each turn beyond its TGP, for the machine to go and its pods to be placed.
func (p *Policy) slack() time.Duration { return min(cmp.Or(p.TGP, gentlePatience)/4, 10*time.Minute) }

// turnSpan is how long a plan takes a turn to last.
func (p *Policy) turnSpan() time.Duration { return cmp.Or(p.TGP, gentlePatience) + p.slack() }

// planHardTimes works back from each node's maxAge or maintenance time. It makes nodes due early,
// lets those start outside a window that have to, and names those that will miss their maxAge all the same.
func (p *pool) planHardTimes() {
	var pending []int
	for _, i := range p.Members {
		n, plan := &p.nodes[i], &p.Nodes[i]
		s, was := &plan.Standing, n.OwnGrant()
		begun := plan.HasTurn || n.Phase().InTurn() || n.leaving()
		// An early time only ever moves earlier under one policy: each move costs two writes.
		if p.Policy.MaxAge > 0 && was.Policy == p.Name && was.EarlyBorn.Equal(s.Born) && (begun || was.EarlyFor == p.Policy.Generation) {
			plan.Grant.planEarlyAs(was)
		}
		switch {
		case s.hardAt().IsZero() || n.leaving():
		case begun || s.Hold.Waiting() || p.Policy.Mode != ModeEnforce:
			p.judgeAlone(i)
		default:
			pending = append(pending, i)
		}
	}
	if len(pending) > 0 {
		slices.SortFunc(pending, func(i, j int) int {
			return cmp.Or(p.Nodes[i].Standing.hardAt().Compare(p.Nodes[j].Standing.hardAt()), cmp.Compare(p.nodes[i].Name, p.nodes[j].Name))
		})
		cal := newCalendar(p.Policy, p.now, p.Nodes[pending[len(pending)-1]].Standing.hardAt())
		p.planEarly(pending, cal)
		p.findMisses(pending, cal)
	}
	for _, i := range p.Members {
		if p.Nodes[i].MissesMaxAge {
			p.MissingMaxAge = append(p.MissingMaxAge, p.nodes[i].Name)
		}
	}
	slices.Sort(p.MissingMaxAge)
}

// judgeAlone decides whether a node that is not in line for a turn misses its maxAge.
func (p *pool) judgeAlone(i int) {
	rec, plan := p.nodes[i].OwnRecord(), &p.Nodes[i]
	limit := plan.Standing.MaxAgeAt
	if limit.IsZero() {
		return
	}
	empty := second(p.now).Add(p.Policy.TGP)
	switch {
	case rec.Phase == Drained:
		empty = p.now
	case rec.Phase.InTurn():
		empty = later(p.now, rec.Drain.Deadline)
	}
	plan.MissesMaxAge = empty.After(limit)
	p.wake.set(limit.Add(time.Second-p.Policy.TGP), limit.Add(time.Second))
}

func (p *pool) planEarly(pending []int, cal calendar) {
	inWindows, anyTime := p.latestStarts(pending, cal, true), p.latestStarts(pending, cal, false)
	p.anyTime = map[int]time.Time{}
	for k, i := range pending {
		s := &p.Nodes[i].Standing
		floor, start := p.floor(s), inWindows[k]
		if start.IsZero() {
			// The windows have no room for it. It may start outside them, but not before it has to.
			start = later(anyTime[k], floor)
			p.anyTime[i] = start.Add(-p.Policy.slack())
			p.wake.set(p.anyTime[i])
			if len(p.Policy.Windows) > 0 && p.Policy.nextWindow(floor).Before(start) {
				start = floor // Most drains end early, so a window may have room after all.
			}
		} else {
			p.wake.set(start.Add(time.Second))
		}
		if p.Policy.MaxAge > 0 && s.NoticeAt.IsZero() {
			p.dueBy(i, start, cal)
		}
	}
}

// dueBy makes node i due in time for a turn at start.
func (p *pool) dueBy(i int, start time.Time, cal calendar) {
	s, g := &p.Nodes[i].Standing, &p.Nodes[i].Grant
	due, earliest := Sooner(s.Expiry, g.EarlyAt), later(second(p.now), s.youngest())
	if !later(start, earliest).Before(due) {
		return
	}
	at := start.Add(-p.Policy.slack())
	// Each newcomer can push the whole plan back by a turn. A margin spares the pool a write to
	// every node each time, and keeps a turn from being planned for the last second of a window.
	if len(p.Policy.Windows) > 0 || !g.EarlyAt.IsZero() {
		at = Sooner(at, later(start.Add(-p.Policy.MaxAge/20), cal.at(start).from))
	}
	g.EarlyAt, g.EarlyFor, g.EarlyBorn = second(later(at, earliest)), p.Policy.Generation, s.Born
}

// youngest is the earliest that maxAge may make the node due. The tenth of maxAge keeps a pool
// whose limit cannot be met from retiring each replacement as it is born.
func (s *Standing) youngest() time.Time {
	return second(later(s.MinAgeAt, s.Born.Add(max(time.Second, s.Policy.MaxAge/10))))
}

// floor is the earliest that a plan may start a node's turn.
func (p *pool) floor(s *Standing) time.Time {
	switch {
	case s.Queued():
		return second(p.now)
	case s.Reason != "": // It is due, but out of the queue until it expires.
		return second(later(p.now, Sooner(s.youngest(), s.Expiry)))
	}
	return second(later(p.now, later(s.MinAgeAt, Sooner(s.youngest(), s.DueAt))))
}

// latestStarts returns the last moment at which each node can start, or zero where that has passed.
func (p *pool) latestStarts(pending []int, cal calendar, windows bool) []time.Time {
	starts := make([]time.Time, len(pending))
	lanes := lanes{census: p.census, span: -p.Policy.turnSpan(), starts: map[group][]time.Time{}}
	var last time.Time
	for k, i := range slices.Backward(pending) {
		s, labels := &p.Nodes[i].Standing, p.nodes[i].Labels
		for t, floor := Sooner(s.hardAt().Add(lanes.span), last), p.floor(s); !t.Before(floor); {
			stretch := cal.at(t)
			free, open := lanes.free(stretch.budgets(s), labels, t)
			switch {
			case !open || windows && !stretch.inWindow:
				t = stretch.from.Add(-time.Second)
			case free.Before(t):
				t = later(free, stretch.from.Add(-time.Second))
			default:
				lanes.take(labels, t)
				starts[k], last, t = t, t, time.Time{}
			}
		}
	}
	return starts
}

// findMisses plays the queue forward as fast as the budgets allow, windows aside, since a node that would miss may ignore them.
func (p *pool) findMisses(pending []int, cal calendar) {
	if p.Policy.MaxAge == 0 {
		return
	}
	lanes := lanes{census: p.census, span: p.Policy.TGP, starts: map[group][]time.Time{}}
	var running []int
	for _, i := range p.Members {
		if phase := p.nodes[i].Phase(); phase == Draining || phase == Forcing {
			running = append(running, i)
		}
	}
	slices.SortFunc(running, func(i, j int) int { return p.nodes[i].Record.Drain.Started.Compare(p.nodes[j].Record.Drain.Started) })
	for _, i := range running {
		lanes.take(p.nodes[i].Labels, p.nodes[i].Record.Drain.Started)
	}

	last := second(p.now)
	for _, i := range pending {
		plan, labels := &p.Nodes[i], p.nodes[i].Labels
		s := &plan.Standing
		plan.MissesMaxAge = !s.MaxAgeAt.IsZero()
		for t := later(last, p.floor(s)); !t.IsZero(); {
			stretch := cal.at(t)
			free, open := lanes.free(stretch.budgets(s), labels, t)
			switch {
			case !open:
				t = stretch.to
			case free.After(t):
				t = Sooner(free, stretch.to)
			default:
				lanes.take(labels, t)
				plan.MissesMaxAge = plan.MissesMaxAge && t.Add(p.Policy.TGP).After(s.MaxAgeAt)
				// A node that waits for its own minAge holds up nobody.
				if t.After(p.floor(s)) {
					last = t
				}
				t = time.Time{}
			}
		}
		p.wake.set(s.MaxAgeAt.Add(time.Second - p.Policy.TGP))
	}
}
