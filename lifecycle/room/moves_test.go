package room

import (
	"slices"
	"strings"
	"testing"
	"time"

	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/workload"
)

var web = workload.Parse("shop/Deployment/web")

// story plans the room of some turns again and again, remembering as the coordinator does. Each check passes at once.
type story struct {
	*View
	t     *testing.T
	now   time.Time
	spare node.Node
	views []*View
	plans []Plan
}

func newStory(t *testing.T) *story {
	s := &story{t: t, now: time.Date(2027, 1, 5, 8, 0, 0, 0, time.UTC), spare: node.Node{Ready: true}}
	s.View = s.addTurn("p")
	return s
}

// addTurn adds one whose pods have the same names as their placeholders.
func (s *story) addTurn(pods ...string) *View {
	v := &View{Preparing: true, Granted: s.now.Add(time.Duration(len(s.views))), Asked: map[string]bool{}, Host: func(string) *node.Node { return &s.spare }}
	for _, name := range pods {
		v.Movers = append(v.Movers, Mover{Placeholder: name, Pod: name, UID: name, Workload: web, Shape: name})
	}
	s.views = append(s.views, v)
	return v
}

func on(name, host string) Placeholder {
	p := Placeholder{Name: name, Pod: name, Workload: web, Node: host}
	if host == "" {
		p.Unschedulable = "it is full"
	}
	return p
}

func (s *story) place(host string) { s.Placeholders = []Placeholder{on("p", host)} }

// offered is a story in which the placeholder has its node, and the drain has begun.
func offered(t *testing.T) *story {
	s := newStory(t)
	s.place("spare")
	s.expect("keep")
	s.Preparing = false
	s.expect("held keep")
	return s
}

func (s *story) plan() {
	views := make([]View, len(s.views))
	for k, v := range s.views {
		views[k] = *v
	}
	s.plans = Decide(views, s.now)
	for k, v := range s.views {
		v.Was = s.plans[k].Moves
		for _, p := range v.Placeholders {
			if m, known := v.Was[p.Name]; known && s.plans[k].Inspect && (!m.Checked || m.Check.Host != p.Node) {
				m.Check, m.Checked = Check{Host: p.Node}, true
				v.Was[p.Name] = m
			}
		}
	}
}

// expect checks the plan of each turn.
func (s *story) expect(want ...string) {
	s.t.Helper()
	if s.plan(); slices.ContainsFunc(s.plans, func(p Plan) bool { return p.Inspect }) {
		s.plan()
	}
	for k, plan := range s.plans {
		var got []string
		for word, holds := range map[string]bool{
			"create": plan.Create != nil, "delete": plan.Delete != nil, "keep": plan.Keep != nil, "wait": plan.Lacking != "",
			"held": plan.Of("p") == Held, "lost": plan.Of("p") == Lost, "none": plan.Of("p") == None,
		} {
			if holds {
				got = append(got, word)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want[k] {
			s.t.Fatalf("turn %d: got %q, want %q: %+v", k, got, want[k], plan)
		}
	}
}

func TestRoomIsThereOnceThePlaceholdersNodeIsReady(t *testing.T) {
	s := newStory(t)
	s.expect("create wait")
	s.place("")
	s.expect("wait")
	s.place("spare")
	s.spare = node.Node{NeverReady: true}
	s.expect("keep wait")
	s.spare = node.Node{Ready: true}
	s.expect("keep")
	s.Movers = nil
	s.expect("delete")
}

func TestAPlaceholderOnABadNodeIsMadeAnewEverMoreSlowly(t *testing.T) {
	for _, bad := range []node.Node{{}, {Ready: true, Unschedulable: true}, {Ready: true, Disrupted: true}, {Ready: true, Deleting: true}} {
		s := newStory(t)
		s.spare = bad
		for _, pause := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			s.place("spare")
			s.expect("delete wait")
			s.Placeholders = nil
			s.expect("wait")
			if s.now = s.now.Add(pause); !s.plans[0].Wake.Equal(s.now) {
				t.Fatalf("it wakes at %s, want %s", s.plans[0].Wake, s.now)
			}
			s.expect("create wait")
		}
	}
}

func TestAPodLeavesOnlyOnceItsPlaceholderHasAndItsNodeIsKeptUntilItHasMoved(t *testing.T) {
	s := offered(t)
	s.Asked["p"] = true
	s.expect("delete held keep")
	s.Placeholders = nil
	s.expect("keep")
	s.Movers[0].Leaving, s.Unplaced = true, workload.Unplaced{web: {s.now}}
	s.now = s.now.Add(time.Hour)
	s.expect("keep")
	// A pod that had no node before the turn is not the replacement.
	s.Placed, s.Unplaced = map[workload.ID]int{web: 1}, workload.Unplaced{web: {s.Granted.Add(-time.Hour)}}
	s.expect("")
	if !Settled(s.Was) {
		t.Error("the room is not settled")
	}
}

func TestWhatBecomesOfAPlaceholderInADrain(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*story)
		want string
	}{
		"the pod finds room elsewhere": {func(s *story) { s.Movers, s.Placed = nil, map[workload.ID]int{web: 1} }, "delete"},
		"the pod finishes":             {func(s *story) { s.Movers[0].Finished = true }, "delete"},
		"the pod leaves unasked":       {func(s *story) { s.Movers[0].Leaving = true }, "delete keep"},
		"it might, and be repelled":    {func(s *story) { s.Placeholders[0].Repels, s.Movers[0].Unannounced = true, true }, "delete keep"},
		"its workload merely grows":    {func(s *story) { s.Placed = map[workload.ID]int{web: 1} }, "held keep"},
		"another pod preempts it":      {func(s *story) { s.Placeholders = nil }, "create lost wait"},
		"a budget refuses the eviction": {func(s *story) {
			s.Asked["p"] = true
			s.plan()
			s.Placeholders = nil
			s.plan()
			s.now = s.now.Add(takeTime)
			s.plan()
		}, "create wait"},
		"no replacement comes": {func(s *story) {
			s.Movers = nil
			s.expect("delete keep")
			s.now = s.now.Add(unseenMove)
		}, "delete"},
		"the coordinator restarts":                {func(s *story) { s.Was = nil }, "held keep"},
		"it restarts, and the pod has left since": {func(s *story) { s.Was, s.Movers = nil, nil }, "delete keep"},
	} {
		t.Run(name, func(t *testing.T) {
			s := offered(t)
			c.then(s)
			s.expect(c.want)
		})
	}
}

func TestADrainThatBeganWithoutRoomWaitsForNone(t *testing.T) {
	s := newStory(t)
	s.place("")
	s.expect("wait")
	s.Preparing = false
	s.expect("none wait")
}

func TestUnlikePodsOnFullNodesGetTheirRoomOneAfterTheOther(t *testing.T) {
	s := newStory(t)
	s.Movers = append(s.Movers, Mover{Placeholder: "large", Pod: "large", UID: "large", Workload: workload.Parse("shop/StatefulSet/db"), Shape: "large"})
	s.Placeholders = []Placeholder{on("p", "y"), on("large", "x")}
	s.expect("keep")
	s.Preparing, s.Asked = false, map[string]bool{"p": true, "large": true}
	s.expect("delete held keep")
	s.Placeholders, s.Movers[1].Leaving = s.Placeholders[:1], true
	s.expect("held keep")
	s.Placed = map[workload.ID]int{s.Movers[1].Workload: 1}
	s.expect("delete held keep")
}

// yielded is a story in which a later turn has just given host x up to the first.
func yielded(t *testing.T) (*story, *View) {
	t.Helper()
	s := newStory(t)
	later := s.addTurn("a", "b")
	s.place("")
	later.Placeholders = []Placeholder{on("a", "x"), on("b", "")}
	s.expect("wait", "keep wait")
	s.now = s.now.Add(standoff)
	s.expect("wait", "delete wait")
	later.Placeholders = nil
	s.expect("wait", "wait")
	return s, later
}

func TestALaterTurnYieldsEachHostOnce(t *testing.T) {
	s, later := yielded(t)
	s.now = s.now.Add(yieldTime)
	s.expect("wait", "create wait")
	later.Placeholders = []Placeholder{on("a", "x"), on("b", "")}
	s.expect("wait", "keep wait")
}

// A pool of GPUs that cannot grow must not slow the turns of every other pool.
func TestNoTurnYieldsRoomThatTheEarlierOneCouldNotUse(t *testing.T) {
	s := newStory(t)
	later := s.addTurn("a", "b")
	s.place("")
	s.Selects = func(_, host string) bool { return host == "gpu" }
	later.Placeholders = []Placeholder{on("a", "x"), on("b", "")}
	s.expect("wait", "keep wait")
	s.now = s.now.Add(standoff)
	s.expect("wait", "keep wait")
	later.Placeholders = []Placeholder{on("a", "gpu"), on("b", "")}
	s.expect("wait", "delete wait")
}

func TestATurnStopsYieldingOnceNoEarlierOneCouldUseWhatItGave(t *testing.T) {
	s, _ := yielded(t)
	s.Selects = func(_, host string) bool { return host == "gpu" }
	s.expect("wait", "create wait")
}

func TestAPlaceholderOfAnotherTurnGivesBackRoomThatWasFreedForAPod(t *testing.T) {
	s := offered(t)
	later := s.addTurn("a")
	later.Placeholders, s.Asked["p"] = []Placeholder{on("a", "")}, true
	s.expect("delete held keep", "wait")
	s.Placeholders, later.Placeholders, s.now = nil, []Placeholder{on("a", "spare")}, s.now.Add(time.Millisecond)
	s.expect("held keep", "delete wait")
	later.Placeholders = nil
	if s.expect("keep", "wait"); len(s.plans[1].Moves["a"].RuledOut) != 1 {
		t.Fatal("the next placeholder could land there again")
	}
	s.Movers, s.Placed = nil, map[workload.ID]int{web: 1}
	if s.plan(); len(s.plans[1].Moves["a"].RuledOut) != 0 {
		t.Error("it is still kept off the node once the pod has landed")
	}
}

func TestANewLeaderTakesNoPodWithAPlaceholderToHaveNoRoom(t *testing.T) {
	s := offered(t)
	s.Was = nil
	if s.plan(); s.plans[0].Of("p") == None {
		t.Error("before its node is checked again, the pod may be evicted without a replacement")
	}
}
