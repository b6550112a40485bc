package provisioner

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"curfew.dev/curfew/lifecycle/api"
)

const (
	// NodePoolLabel names the NodePool of a Node or a NodeClaim.
	NodePoolLabel     = "karpenter.sh/nodepool"
	capacityTypeLabel = "karpenter.sh/capacity-type"
)

// Claim is what curfew needs of a Karpenter NodeClaim.
type Claim struct {
	Name, UID        string
	Node, ProviderID string
	Pool             string
	Spot, Deleting   bool
	// Drift is the reason of the Drifted condition, if that is True.
	Drift string
	// Expiry is when Karpenter deletes the claim by itself. It is zero for never.
	Expiry time.Time
	// Guarded is set while the claim carries the guard's mark.
	Guarded bool
}

// ReadClaim reads a NodeClaim.
func ReadClaim(obj *unstructured.Unstructured) Claim {
	labels := obj.GetLabels()
	c := Claim{
		Name: obj.GetName(), UID: string(obj.GetUID()),
		Node: text(obj.Object, "status", "nodeName"), ProviderID: text(obj.Object, "status", "providerID"),
		Pool: labels[NodePoolLabel], Spot: labels[capacityTypeLabel] == "spot", Deleting: obj.GetDeletionTimestamp() != nil,
	}
	_, c.Guarded = obj.GetAnnotations()[api.AnnotationGuarded]
	for _, condition := range items(obj.Object, "status", "conditions") {
		if text(condition, "type") == "Drifted" && text(condition, "status") == "True" {
			c.Drift = cmp.Or(text(condition, "reason"), "Drifted")
		}
	}
	// Its only other value is Never.
	if after, err := time.ParseDuration(text(obj.Object, "spec", "expireAfter")); err == nil {
		c.Expiry = obj.GetCreationTimestamp().Add(after).UTC()
	}
	return c
}

// GuardPatch is the JSON merge patch that sets or removes the guard's mark on a NodeClaim.
// It needs no resourceVersion, since nobody else writes the mark.
func GuardPatch(guarded bool) []byte {
	value := "null"
	if guarded {
		value = `"true"`
	}
	return []byte(`{"metadata":{"annotations":{"` + api.AnnotationGuarded + `":` + value + `}}}`)
}
