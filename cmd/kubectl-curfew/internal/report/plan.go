package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"curfew.dev/curfew/cmd/kubectl-curfew/internal/cluster"
	"curfew.dev/curfew/lifecycle"
)

// Plan is the answer of `plan`.
type Plan struct {
	Time  time.Time `json:"time"`
	Until time.Time `json:"until"`
	// Proposed names the objects that were read from files, as kind/name.
	Proposed    []string    `json:"proposed"`
	Assumptions Assumptions `json:"assumptions"`
	// Alarms are the warnings that much of a pool is due at once.
	Alarms   []string      `json:"alarms"`
	Warnings []string      `json:"warnings"`
	Pools    []PlannedPool `json:"pools"`
	// Nodes has every node, in the order in which they go.
	Nodes         []PlannedNode  `json:"nodes"`
	ForcedPods    []ForcedPod    `json:"forcedPods"`
	ClosedBudgets []ClosedBudget `json:"closedPodDisruptionBudgets"`
}

// Assumptions are what the forecast takes for granted.
type Assumptions struct {
	DrainSeconds   int64  `json:"drainSeconds"`
	ReplaceSeconds int64  `json:"replaceSeconds"`
	Message        string `json:"message"`
}

// PlannedPool counts what becomes of one policy's nodes within the horizon.
type PlannedPool struct {
	Name   string `json:"name"`
	Nodes  int    `json:"nodes"`
	DueNow int    `json:"dueNow"`
	// Retired counts the nodes that start and become empty; Waiting the other nodes that are due by the horizon.
	Retired      int `json:"retired"`
	Waiting      int `json:"waiting"`
	ForcedPods   int `json:"forcedPods"`
	MissesMaxAge int `json:"missMaxAge"`
}

// PlannedNode is the forecast for one node. Start is left out if it lies beyond the horizon, and Empty if it never comes.
type PlannedNode struct {
	Name         string           `json:"name"`
	Policy       string           `json:"policy,omitzero"`
	Reason       lifecycle.Reason `json:"reason,omitzero"`
	Due          time.Time        `json:"dueAt,omitzero"`
	Start        time.Time        `json:"startAt,omitzero"`
	Deadline     time.Time        `json:"deadline,omitzero"`
	Empty        time.Time        `json:"emptyAt,omitzero"`
	MaxAge       time.Time        `json:"maxAgeAt,omitzero"`
	MissesMaxAge bool             `json:"missesMaxAge,omitzero"`
	ForcedPods   int              `json:"forcedPods,omitzero"`
	WaitingFor   Wait             `json:"waitingFor,omitzero"`
}

// InPlan reports whether the node starts, or is due, by until.
func (n *PlannedNode) InPlan(until time.Time) bool {
	return !n.Start.IsZero() || n.MissesMaxAge || !n.Due.IsZero() && !n.Due.After(until)
}

// ForcedPod is a blocked pod that would be deleted.
type ForcedPod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Node      string    `json:"node"`
	Blocker   string    `json:"blocker"`
	ForceAt   time.Time `json:"forceAt"`
}

// PlanOptions says what to forecast.
type PlanOptions struct {
	lifecycle.Assumptions
	Horizon time.Duration
	// Nodes are those to report on. The forecast itself always covers all.
	Nodes    []int
	Proposed []string
}

// Plan forecasts the retirements up to a horizon.
func (w *World) Plan(workloads *cluster.Workloads, o PlanOptions) Plan {
	plan := Plan{
		Time: w.time(), Until: w.time().Add(o.Horizon), Proposed: append([]string{}, o.Proposed...), Assumptions: assumptions(o.Assumptions),
		Alarms: []string{}, Warnings: []string{}, Pools: []PlannedPool{}, Nodes: []PlannedNode{}, ForcedPods: []ForcedPod{},
	}
	pods := make(map[string][]lifecycle.Pod, len(w.Facts))
	for i := range w.Facts {
		pods[w.Facts[i].Name] = podsOf(workloads, w.Facts[i].Name)
	}
	forecast := lifecycle.Forecast(w.Rules, w.Facts, w.ledgers, pods, o.Assumptions, plan.Time, plan.Until)

	members := map[string][]PlannedNode{}
	for _, i := range o.Nodes {
		r := &forecast[i]
		n := PlannedNode{
			Name: w.Facts[i].Name, Reason: r.Reason, Due: r.DueAt, Start: r.Start, Deadline: r.Deadline, Empty: r.Empty,
			MaxAge: r.Standing.MaxAgeAt, MissesMaxAge: r.MissesMaxAge, ForcedPods: len(r.Forced), WaitingFor: waitOf(r.Wait),
		}
		if r.Standing.Policy != nil {
			n.Policy = r.Standing.Policy.Name
		}
		for _, step := range r.Forced {
			plan.ForcedPods = append(plan.ForcedPods, ForcedPod{step.Pod.Namespace, step.Pod.Name, n.Name, step.Blocker.String(), step.ForceAt})
		}
		plan.Nodes, members[n.Policy] = append(plan.Nodes, n), append(members[n.Policy], n)
	}
	for i := range w.Rules.Policies {
		if policy := &w.Rules.Policies[i]; len(members[policy.Name]) > 0 || len(o.Nodes) == len(w.Nodes) {
			plan.Pools = append(plan.Pools, plan.count(policy.Name, members[policy.Name]))
			plan.judge(policy, members[policy.Name])
		}
	}
	w.warnOfHolds(&plan, o.Nodes)
	plan.ClosedBudgets = w.closedBudgets(workloads, o.Nodes)
	slices.SortFunc(plan.Nodes, func(a, b PlannedNode) int {
		return cmp.Or(lifecycle.CompareDueAt(a.Start, b.Start), lifecycle.CompareDueAt(a.Due, b.Due), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(plan.ForcedPods, func(a, b ForcedPod) int { return a.ForceAt.Compare(b.ForceAt) })
	return plan
}

func assumptions(a lifecycle.Assumptions) Assumptions {
	return Assumptions{int64(a.Drain / time.Second), int64(a.Replace / time.Second), fmt.Sprintf(
		"Assumes that evicted pods leave in %s (--drain-time), that an empty node is replaced in %s (--replace-time), that curfew runs, "+
			"and that today's blockers stay until they lapse or are forced. Replacement nodes are not followed.",
		lifecycle.FormatDuration(a.Drain), lifecycle.FormatDuration(a.Replace))}
}

func (p *Plan) count(name string, nodes []PlannedNode) PlannedPool {
	pool := PlannedPool{Name: name, Nodes: len(nodes)}
	for i := range nodes {
		n := &nodes[i]
		if !n.Due.IsZero() && !n.Due.After(p.Time) {
			pool.DueNow++
		}
		if !n.Empty.IsZero() {
			pool.Retired++
		} else if n.InPlan(p.Until) {
			pool.Waiting++
		}
		if n.MissesMaxAge {
			pool.MissesMaxAge++
		}
		pool.ForcedPods += n.ForcedPods
	}
	return pool
}
