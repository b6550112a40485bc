package room

import (
	"slices"
	"time"

	"curfew.dev/curfew/internal/times"
)

// This file settles what turns owe each other: a later one yields the room that an earlier one needs.

const (
	// standoff is how long a turn lacks room before later ones yield theirs.
	standoff = 2 * time.Second
	// yieldTime is how long it then gets to take that. A scheduler's longest backoff is 10 seconds.
	yieldTime = 12 * time.Second
)

// rivals is how all turns stand, before any of them is planned.
type rivals struct {
	// opened holds, by host, the first room that stands free there with none to spare, and whose turn that is.
	opened map[string]opening
	// intruded holds the hosts on which a placeholder of another turn has since landed.
	intruded map[string]bool
	// unplaced names the placeholders that have no node.
	unplaced map[string]bool
	// waiting are the turns with a placeholder that finds no node.
	// needy are those of them that have waited in vain for a while.
	waiting, needy []*planner
	// yielding is the first turn that is giving its placeholders up.
	yielding *planner
	// yields holds the moves that give their placeholders up for the needy one.
	yields map[*Move]bool
}

type opening struct {
	since time.Time
	turn  *planner
}

func rivalry(all []*planner) *rivals {
	v := &rivals{
		opened: map[string]opening{}, intruded: map[string]bool{},
		unplaced: map[string]bool{}, yields: map[*Move]bool{},
	}
	for _, r := range all {
		waits, needs := false, false
		for _, name := range r.names {
			m, p := r.moves[name], r.placeholders[name]
			first, found := v.opened[m.Host]
			if r.exposed(m) && !m.Check.Ample && (!found || m.Opened.Before(first.since)) {
				v.opened[m.Host] = opening{m.Opened, r}
			}
			v.unplaced[p.Name] = p.Node == ""
			if m.Yielding && (v.yielding == nil || r.before(v.yielding)) {
				v.yielding = r
			}
			if p.Node == "" && p.Unschedulable != "" && r.staying(m) {
				waits = true
				needs = needs || !p.Coming && r.clock.Passed(times.Sooner(m.Unplaced, r.clock.Now).Add(standoff))
			}
		}
		if waits {
			v.waiting = append(v.waiting, r)
		}
		if needs {
			v.needy = append(v.needy, r)
		}
	}
	for _, r := range all {
		for _, m := range r.moves {
			v.intruded[m.Host] = v.intruded[m.Host] || v.intrudes(r, m)
		}
		if !r.Preparing {
			continue
		}
		if heir := v.heirOf(r); heir != nil && v.mustYield(r, heir) {
			v.yield(r, heir)
		}
	}
	return v
}

// heirOf returns the first of the earlier turns that lack room and could use some of this one's, or nil.
func (v *rivals) heirOf(r *planner) (heir *planner) {
	if len(v.needy) == 0 {
		return nil
	}
	hosts := r.hostsToGive()
	for _, other := range v.needy {
		first := other.before(r) && (heir == nil || other.before(heir))
		if first && slices.ContainsFunc(hosts, other.couldUse) {
			heir = other
		}
	}
	return heir
}

// hostsToGive names, once each, the nodes on which a turn holds room or is yielding it.
func (r *planner) hostsToGive() (hosts []string) {
	for _, p := range r.Placeholders {
		if p.Node != "" {
			hosts = append(hosts, p.Node)
		}
	}
	for _, m := range r.moves {
		if !m.Yielding {
			continue
		}
		for _, gift := range m.Yielded {
			hosts = append(hosts, gift.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// couldUse reports whether a placeholder that has no node could go to this one.
func (r *planner) couldUse(host string) bool {
	return slices.ContainsFunc(r.Placeholders, func(p Placeholder) bool {
		return p.Node == "" && (r.Selects == nil || r.Selects(p.Name, host))
	})
}

// mustYield reports whether a turn that holds room which an earlier one needs cannot start, or is only ahead.
func (v *rivals) mustYield(r, heir *planner) bool {
	onlyAhead := r.Ahead && !heir.Ahead && r.Pool == heir.Pool
	return onlyAhead || slices.Contains(v.waiting, r)
}

// before orders turns. One that drains comes first, and room that is made ahead last.
func (r *planner) before(other *planner) bool {
	switch {
	case r.Preparing != other.Preparing:
		return other.Preparing
	case r.Ahead != other.Ahead:
		return other.Ahead
	}
	return r.Granted.Before(other.Granted) || r.Granted.Equal(other.Granted) && slices.Compare(r.names, other.names) < 0
}

// waitBeside reports whether a placeholder of another turn would take any room that it fits.
func (v *rivals) waitBeside(r *planner) bool {
	return slices.ContainsFunc(v.waiting, func(other *planner) bool { return other != r })
}

// intrudes reports whether a placeholder has landed where the room of another turn's pod stands free.
func (v *rivals) intrudes(r *planner, m *Move) bool {
	free, found := v.opened[m.Host]
	_, exists := r.placeholders[m.Placeholder]
	return found && exists && free.turn != r && m.Opened.IsZero() && m.Placed.After(free.since)
}

// yield has a turn that cannot start give up all its placeholders,
// or those that wait would take the room of the others.
// It gives a host to an earlier turn only once, since that may have no use for it.
func (v *rivals) yield(r, heir *planner) {
	givesNewHost := false
	for _, m := range r.moves {
		gift := Gift{r.placeholders[m.Placeholder].Node, heir.Granted.UnixMilli()}
		if gift.Host != "" && !slices.Contains(m.Yielded, gift) {
			m.Yielded = append(slices.Clip(m.Yielded), gift)
			givesNewHost = true
		}
	}
	for _, m := range r.moves {
		v.yields[m] = givesNewHost
	}
}

// goOnYielding keeps a move without a placeholder while an earlier turn takes the room.
// Turns that have yielded ask again in their order.
func (v *rivals) goOnYielding(r *planner, m *Move) {
	if m.Yielding && v.yielding.before(r) {
		m.NotBefore = r.clock.Now
		r.clock.Set(r.clock.Now.Add(standoff))
		return
	}
	m.Yielding = m.Yielding && v.heirOf(r) != nil && !r.clock.Passed(m.NotBefore.Add(yieldTime))
}
