package provisioner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"curfew.dev/curfew/lifecycle"
	"curfew.dev/curfew/lifecycle/api"
)

// NodePool is what curfew needs of a Karpenter NodePool.
type NodePool struct {
	Name string
	// ReplacesDrifted is set unless a budget of 0 keeps Karpenter from drifted nodes at all times.
	ReplacesDrifted bool
	// Held is set while the NodePool carries limits that a pause saved.
	Held bool

	// launches is what holds for the labels of every node that the pool launches.
	launches []lifecycle.Requirement
	static   bool
	limits   limits
	saved    string
}

// ReadNodePool reads a NodePool.
func ReadNodePool(obj *unstructured.Unstructured) NodePool {
	p := NodePool{
		Name: obj.GetName(), static: field(obj.Object, "spec", "replicas") != nil, limits: readLimits(obj),
		ReplacesDrifted: !slices.ContainsFunc(items(obj.Object, "spec", "disruption", "budgets"), forbidsDrift),
		launches:        []lifecycle.Requirement{{Key: NodePoolLabel, Values: []string{obj.GetName()}}},
	}
	p.saved, p.Held = obj.GetAnnotations()[api.AnnotationSavedLimits]

	labels, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "template", "metadata", "labels")
	for key, value := range labels {
		p.launches = append(p.launches, lifecycle.Requirement{Key: key, Values: []string{value}})
	}
	for _, item := range items(obj.Object, "spec", "template", "spec", "requirements") {
		// Gt and its kin count as Exists.
		operator := text(item, "operator")
		r := lifecycle.Requirement{Key: text(item, "key"), Negated: operator == "NotIn" || operator == "DoesNotExist"}
		if operator == "In" || operator == "NotIn" {
			r.Values = texts(item, "values")
		}
		p.launches = append(p.launches, r)
	}
	slices.SortStableFunc(p.launches, func(a, b lifecycle.Requirement) int { return strings.Compare(a.Key, b.Key) })
	return p
}

func forbidsDrift(budget map[string]any) bool {
	amount, err := lifecycle.ParseAmount(text(budget, "nodes"))
	reasons := texts(budget, "reasons")
	return err == nil && amount.N == 0 && text(budget, "schedule") == "" && (len(reasons) == 0 || slices.Contains(reasons, "Drifted"))
}

// Overlap is how many of the nodes that a NodePool may launch a selector picks.
type Overlap int

// The degrees of an Overlap.
const (
	Outside Overlap = iota
	Partly
	Inside
)

// Overlap compares what the pool may launch with a selector.
func (p *NodePool) Overlap(selector lifecycle.Selector) Overlap {
	overlap := Inside
	for _, wanted := range selector {
		picked, missed := false, false
		for _, labels := range p.samples(wanted) {
			matches := lifecycle.Selector{wanted}.Matches(labels)
			picked, missed = picked || matches, missed || !matches
		}
		switch {
		case !picked:
			return Outside
		case missed:
			overlap = Partly
		}
	}
	return overlap
}

// samples returns one label set for each way in which a launched node can stand to a requirement.
func (p *NodePool) samples(wanted lifecycle.Requirement) []map[string]string {
	var own lifecycle.Selector
	values := append([]string{"any other value"}, wanted.Values...)
	for _, r := range p.launches {
		if r.Key == wanted.Key {
			own, values = append(own, r), append(values, r.Values...)
		}
	}
	samples := []map[string]string{nil}
	if len(own) > 0 || chosenAtLaunch(wanted.Key) {
		for _, value := range values {
			samples = append(samples, map[string]string{wanted.Key: value})
		}
	}
	return slices.DeleteFunc(samples, func(labels map[string]string) bool { return !own.Matches(labels) })
}

// chosenAtLaunch reports whether Karpenter or the cloud may set this label though the NodePool does not name it.
// A selector of host names means nodes that exist.
func chosenAtLaunch(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	known := func(part string) bool { return strings.Contains(domain, part) }
	return prefixed && key != corev1.LabelHostname && slices.ContainsFunc([]string{"kubernetes.", "k8s.", "karpenter.", "eks."}, known)
}
