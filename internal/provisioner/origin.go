package provisioner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations that Cluster API puts on a Node.
const (
	clusterAnnotation   = "cluster.x-k8s.io/cluster-name"
	namespaceAnnotation = "cluster.x-k8s.io/cluster-namespace"
	machineAnnotation   = "cluster.x-k8s.io/machine"
)

// Origin is what a Node says of where it came from. Its kubelet can write most of that, so an
// object counts as the node's only if it names the node in return.
type Origin struct {
	Node, UID, ProviderID string
	// Karpenter is set when the Node bears Karpenter's marks.
	Karpenter, Spot bool
	// Cluster, Namespace and Machine are Cluster API's. A MachinePool's nodes may have no Machine.
	Cluster, Namespace, Machine string
}

// ReadOrigin reads a Node.
func ReadOrigin(node *corev1.Node) Origin {
	owned := slices.ContainsFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, NodeClaims.Group+"/")
	})
	return Origin{
		Node: node.Name, UID: string(node.UID), ProviderID: node.Spec.ProviderID,
		Karpenter: owned || node.Labels[NodePoolLabel] != "", Spot: node.Labels[capacityTypeLabel] == "spot",
		Cluster: node.Annotations[clusterAnnotation], Namespace: node.Annotations[namespaceAnnotation], Machine: node.Annotations[machineAnnotation],
	}
}

// ClusterAPI reports whether the Node bears Cluster API's marks.
func (o Origin) ClusterAPI() bool { return o.Cluster != "" || o.Machine != "" }

// Match is how sure it is that an object stands for a node.
type Match int

// The degrees of a Match.
const (
	// Foreign is another node's object.
	Foreign Match = iota
	// Namesake names the node, but nothing shows that it means this one and not one in another cluster.
	Namesake
	// Own is the node's.
	Own
)

// MatchClaim judges a NodeClaim. Names come back with private addresses, so the provider ID has the last word.
func (o Origin) MatchClaim(c *Claim) Match {
	if c.Node != o.Node || differ(c.ProviderID, o.ProviderID) {
		return Foreign
	}
	return Own
}

// MatchMachine judges a Machine. A management cluster holds those of many clusters, whose nodes may share names.
func (o Origin) MatchMachine(m *Machine) Match {
	switch {
	case m.Node != o.Node, differ(m.ProviderID, o.ProviderID),
		differ(m.Cluster, o.Cluster), differ(m.Namespace, o.Namespace), differ(m.Name, o.Machine):
		return Foreign
	case m.NodeUID == o.UID, o.ProviderID != "" && m.ProviderID != "", o.Machine != "" && o.Namespace != "":
		return Own
	}
	return Namesake
}

// differ reports whether both are known and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
