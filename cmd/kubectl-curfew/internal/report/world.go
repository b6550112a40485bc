package report

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"curfew.dev/curfew/cmd/kubectl-curfew/internal/cluster"
	"curfew.dev/curfew/lifecycle"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/lifecycle/kube"
)

// World is a snapshot as the rules see it. Nodes, Facts and Fleet.Nodes share their indexes.
type World struct {
	*cluster.Snapshot
	Rules lifecycle.Rules
	Facts []lifecycle.Node
	Fleet lifecycle.Fleet

	ledgers  map[string]lifecycle.Ledger
	unplaced lifecycle.Unplaced
	// turns holds the stored turns by node UID. Fleet also has those that the coordinator has yet to grant.
	turns  map[string]lifecycle.Turn
	agents map[string]*corev1.Pod
}

// NewWorld asks the rules what the coordinator would.
func NewWorld(s *cluster.Snapshot) *World {
	w := &World{
		Snapshot: s, Facts: make([]lifecycle.Node, len(s.Nodes)), ledgers: map[string]lifecycle.Ledger{},
		unplaced: lifecycle.Unplaced{}, turns: map[string]lifecycle.Turn{}, agents: map[string]*corev1.Pod{},
	}
	for _, policy := range s.Policies {
		w.Rules.Policies = append(w.Rules.Policies, kube.Policy(policy))
	}
	for _, pause := range s.Pauses {
		w.Rules.Pauses = append(w.Rules.Pauses, kube.Pause(pause))
	}
	for i, node := range s.Nodes {
		w.Facts[i] = kube.Node(node)
	}
	for _, pool := range s.Pools {
		w.ledgers[pool.Name] = kube.Ledger(pool)
		for _, turn := range w.ledgers[pool.Name].Turns {
			w.turns[turn.UID] = turn
		}
	}
	for _, obj := range s.Pending {
		if pod := kube.Pod(obj); kube.Unplaced(obj) && pod.Workload != "" {
			w.unplaced[pod.Workload] = append(w.unplaced[pod.Workload], pod.Created)
		}
	}
	for _, pod := range s.Programs.Pods {
		// During a rollout a node has two, and the one that works counts.
		if other := w.agents[pod.Spec.NodeName]; cluster.IsAgent(pod) && (other == nil || podTrouble(other) != "") {
			w.agents[pod.Spec.NodeName] = pod
		}
	}
	w.Fleet = lifecycle.Coordinate(w.Rules, w.Facts, w.ledgers, w.unplaced, s.Now)
	return w
}

// Find returns the index of a node. It accepts kubectl's node/NAME too.
func (w *World) Find(name string) (int, error) {
	name = NodeName(name)
	i, found := slices.BinarySearchFunc(w.Nodes, name, func(n *corev1.Node, name string) int { return strings.Compare(n.Name, name) })
	if !found {
		return 0, NoSuchNode(name)
	}
	return i, nil
}

// NoSuchNode is the error for a name that no node has.
func NoSuchNode(name string) error {
	return fmt.Errorf("there is no node %s; kubectl get nodes lists them", lifecycle.Quote(name))
}

// NodeName strips the kind that kubectl get -o name puts before a name.
func NodeName(arg string) string {
	return strings.TrimPrefix(strings.TrimPrefix(arg, "nodes/"), "node/")
}

// Covered returns the indexes of the nodes that a selector picks.
func (w *World) Covered(selector lifecycle.Selector) []int {
	var covered []int
	for i := range w.Facts {
		if selector.Matches(w.Facts[i].Labels) {
			covered = append(covered, i)
		}
	}
	return covered
}

// InPool keeps those of the nodes that a policy governs.
func (w *World) InPool(nodes []int, name string) []int {
	return slices.DeleteFunc(nodes, func(i int) bool {
		policy := w.Fleet.Nodes[i].Standing.Policy
		return policy == nil || policy.Name != name
	})
}

// Names returns the names of these nodes.
func (w *World) Names(indexes []int) []string {
	names := make([]string, len(indexes))
	for k, i := range indexes {
		names[k] = w.Nodes[i].Name
	}
	return names
}

// Unenforced says why curfew will not drain node i even when it is due and not paused, or is empty.
func (w *World) Unenforced(i int) string {
	chosen := w.Rules.Choose(w.Facts[i].Labels)
	switch {
	case len(chosen) == 0:
		return "no policy selects it"
	case len(chosen) > 1:
		return "the policies " + lifecycle.Summarize(policyNames(chosen), ", ") + " tie"
	case len(chosen[0].Problems) > 0:
		return "policy " + chosen[0].Name + " is invalid"
	case chosen[0].Mode != lifecycle.ModeEnforce:
		return fmt.Sprintf("policy %s is in mode %s", chosen[0].Name, chosen[0].Mode)
	case w.Fleet.Nodes[i].Standing.Hold.Cause == lifecycle.CauseInvalidNode:
		return "it needs " + w.Fleet.Nodes[i].Standing.Hold.Text
	}
	return ""
}

func policyNames(policies []*lifecycle.Policy) []string {
	names := make([]string, len(policies))
	for i, p := range policies {
		names[i] = p.Name
	}
	return names
}

func (w *World) pool(name string) *lifecycle.PoolPlan {
	i, _ := slices.BinarySearchFunc(w.Fleet.Pools, name, func(p lifecycle.PoolPlan, name string) int { return strings.Compare(p.Name, name) })
	return &w.Fleet.Pools[i]
}

// said is what node i's agent last said that it waits for.
func (w *World) said(i int) string { return w.Nodes[i].Annotations[api.AnnotationWaitingFor] }

// SelectorText writes a selector as -l takes it, in one canonical order.
func SelectorText(selector lifecycle.Selector) string {
	parts := make([]string, len(selector))
	for i, r := range selector {
		values := slices.Compact(slices.Sorted(slices.Values(r.Values)))
		not, equals, in := "", "=", " in ("
		if r.Negated {
			not, equals, in = "!", "!=", " notin ("
		}
		switch len(values) {
		case 0:
			parts[i] = not + r.Key
		case 1:
			parts[i] = r.Key + equals + values[0]
		default:
			parts[i] = r.Key + in + strings.Join(values, ",") + ")"
		}
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ",")
}
