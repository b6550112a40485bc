package rooms

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"curfew.dev/curfew/cmd/curfew-coordinator/internal/cluster"
	"curfew.dev/curfew/cmd/curfew-coordinator/internal/pass"
	"curfew.dev/curfew/internal/kube"
	"curfew.dev/curfew/internal/mirror"
	"curfew.dev/curfew/internal/words"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/lifecycle/fleet"
	"curfew.dev/curfew/lifecycle/room"
	"curfew.dev/curfew/lifecycle/workload"
)

var (
	actionCreatePlaceholders = pass.Action{Kind: "room", Words: "create placeholders"}
	actionInspect            = pass.Action{Kind: "room", Words: "check the nodes that placeholders have"}
	actionDeletePlaceholder  = pass.Action{Kind: "Pod", Words: "delete a placeholder"}

	placeholdersDesc = prometheus.NewDesc("curfew_pool_placeholders",
		"Placeholders that exist for the pods of the pool's nodes.", []string{"policy"}, nil)
	aheadDesc = prometheus.NewDesc("curfew_pool_nodes_ahead",
		"Waiting nodes for whose pods room is made before their turns.", []string{"policy"}, nil)
	cannotGrowDesc = prometheus.NewDesc("curfew_pool_cannot_grow",
		"1 while an autoscaler refuses to add a node for a placeholder.", []string{"policy"}, nil)
)

// Feature is surge.capacity.
type Feature struct {
	cluster *cluster.Cluster
	keeper  *Keeper
	asked   func() map[string]bool
	rooms   []Room
	spent   []Spent
	// told holds, by a turn's ID, what its Events have said.
	told map[string]roomNews
}

type roomNews struct {
	ahead, waiting, refused bool
	// lacking is what the turn lacked when it was last seen Preparing.
	lacking string
}

// New returns the feature. Its watches end with ctx. asked returns the UIDs of the pods that need their room now.
func New(ctx context.Context, c *cluster.Cluster, asked func() map[string]bool) *Feature {
	k := &Keeper{ctx: ctx, cluster: c, placed: map[workload.ID]int{}}
	source := k.source("pods", api.PlaceholderNamespace, fields.Everything())
	k.placeholders = cluster.Follow(ctx, c.Watches.Waker, watching(k, "pods", source, readPlaceholder))
	return &Feature{cluster: c, keeper: k, asked: asked}
}

// Observe implements pass.Feature.
func (r *Feature) Observe(p *pass.Pass) {
	common := room.View{Host: r.cluster.Host, Unplaced: p.View.Unplaced, Asked: r.asked()}
	r.rooms, r.spent = r.keeper.Plan(p.View.Searches(p.ServerNow), common, p.ServerNow)

	p.View.Rooms = map[string]room.State{}
	for i := range r.rooms {
		p.View.Rooms[r.rooms[i].Turn.UID] = stateOf(p, &r.rooms[i])
	}
}

func stateOf(p *pass.Pass, r *Room) room.State {
	state := r.State
	state.Ready, state.Unseen = state.Ready && r.Turn.Closed, r.Unseen != nil
	if err := p.Fault(actionCreatePlaceholders.On(r.Turn.Node)); err != nil && len(r.Create) > 0 {
		state.Lacking, state.Hopeless = "their placeholders cannot be created: "+pass.Describe(err), false
	}
	if err := p.Fault(actionInspect.On(r.Turn.Node)); err != nil && r.Inspect {
		state.Lacking += "; their nodes cannot be checked: " + pass.Describe(err)
	}
	if r.Unseen == nil {
		return state
	}
	if !mirror.Syncing(r.Unseen) {
		state.Lacking = "the coordinator waits for " + r.Unseen.Error()
	}
	if r.Listed {
		return state
	}
	// A new leader does not know yet which nodes its predecessor kept for this room, so it lets none go.
	for _, n := range p.Nodes {
		if n.Marks[api.AnnotationOptOuts] != "" {
			state.MayKeep = append(state.MayKeep, n.Name)
		}
	}
	return state
}

// Act implements pass.Feature.
func (r *Feature) Act(p *pass.Pass) {
	for _, spent := range r.spent {
		p.Write(actionDeletePlaceholder, spent.Name, func(ctx context.Context) error {
			return r.cluster.Client.DeleteIdle(ctx, spent.Name, spent.uid)
		})
	}
	told, steerings := map[string]roomNews{}, map[string]room.Steering{}
	for i := range r.rooms {
		own := &r.rooms[i]
		if _, found := steerings[own.Turn.Pool]; !found {
			steerings[own.Turn.Pool] = p.Fleet.Pool(own.Turn.Pool).Steering()
		}
		r.keeper.rooms[own.Turn.ID()].steering = steeringFor(p.Fleet.Member(own.Turn.UID), steerings[own.Turn.Pool])
		p.WakeAt(own.Wake)
		if own.Turn.Closed && len(own.Create) > 0 {
			r.create(p, own)
		}
		if own.Inspect {
			r.inspect(p, own)
		}
		told[own.Turn.ID()] = r.tell(p, own)
	}
	r.told = told
	r.measure(p)
}

// steeringFor leaves what is of use for a node's placeholders. Only Karpenter picks a zone by itself.
func steeringFor(m *fleet.Member, pool room.Steering) room.Steering {
	if m == nil || !m.Autoscaled() {
		return room.Steering{}
	}
	pool.Several = pool.Several && kube.OfKarpenter(m.Node.Labels)
	pool.Zone = m.Node.Labels[corev1.LabelTopologyZone]
	return pool
}

// create counts as a disruption: a placeholder may launch a machine, and a pause launches none.
func (r *Feature) create(p *pass.Pass, own *Room) {
	turn, moves := own.Turn, make([]room.Move, len(own.Create))
	for i, name := range own.Create {
		moves[i] = own.Moves[name]
	}
	var exempt map[string]exemption
	steering := r.keeper.rooms[turn.ID()].steering
	p.Disrupt(actionCreatePlaceholders, turn.Node, func(ctx context.Context) (err error) {
		exempt, err = r.keeper.create(ctx, turn, moves, steering)
		return err
	}).Then = func() {
		var pinned []string
		for name, why := range exempt {
			r.keeper.amend(turn, name, func(m *room.Move) {
				m.Pinned, m.With = why.pinned, why.with
				if m.Pinned != "" {
					pinned = append(pinned, "pod "+m.Pod+", because "+m.Pinned)
				}
			})
		}
		slices.Sort(pinned)
		if len(pinned) > 0 {
			r.cluster.Warn(turn.Node, turn.UID, "NoPlaceholder", "No room is held for "+words.Summarize(pinned, "; nor for ")+".")
		}
	}
}

func (r *Feature) inspect(p *pass.Pass, own *Room) {
	turn, placeholders := own.Turn, own.Placeholders
	var lent []string
	for i := range r.rooms {
		for _, m := range r.rooms[i].Moves {
			if m.Check.Lender != "" && !m.Done {
				lent = append(lent, m.Check.Lender)
			}
		}
	}
	var checks map[string]room.Check
	p.Write(actionInspect, turn.Node, func(ctx context.Context) (err error) {
		checks, err = r.keeper.inspect(ctx, turn, placeholders, lent)
		return err
	}).Then = func() {
		for name, check := range checks {
			r.keeper.amend(turn, name, func(m *room.Move) { m.Check, m.Checked = check, true })
		}
	}
}

// tell records each kind of news about a room once.
func (r *Feature) tell(p *pass.Pass, own *Room) roomNews {
	news, n := r.told[own.Turn.ID()], &own.Turn
	if !own.Turn.Preparing {
		if news.lacking != "" {
			r.cluster.Warn(n.Node, n.UID, "NoRoom", "The drain begins without room for every pod: "+news.lacking)
		}
		return roomNews{}
	}
	if own.Turn.Ahead {
		if !news.ahead {
			r.cluster.Record(n.Node, n.UID, "RoomAhead", "Room for the node's pods is made before its turn.")
		}
		return roomNews{ahead: true}
	}
	if own.Unseen == nil {
		news.lacking = p.View.Rooms[own.Turn.UID].Lacking
	}
	if own.Unschedulable != "" && !news.waiting {
		news.waiting = true
		r.cluster.Record(n.Node, n.UID, "WaitingForRoom", "The drain waits for room for the node's pods: "+own.Lacking)
	}
	if own.Refusal != "" && !news.refused {
		news.refused = true
		r.cluster.Warn(n.Node, n.UID, "CannotGrow", "The drain waits for room for the node's pods: "+own.Lacking)
	}
	return news
}

func (r *Feature) measure(p *pass.Pass) {
	for _, pool := range p.Fleet.Pools {
		if pool.Policy == nil || pool.Policy.Surge == nil {
			continue
		}
		var placeholders, refused int
		for k := range r.rooms {
			if own := &r.rooms[k]; own.Turn.Pool == pool.Name {
				placeholders += len(own.Placeholders)
				if own.Refusal != "" && !own.Turn.Ahead {
					refused = 1
				}
			}
		}
		p.Report.Gauge(placeholdersDesc, placeholders, pool.Name)
		p.Report.Gauge(aheadDesc, len(pool.Ledger.Ahead.Nodes), pool.Name)
		p.Report.Gauge(cannotGrowDesc, refused, pool.Name)
	}
}
