package nodelifetime

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"curfew.dev/curfew/lifecycle/kube"
)

// instant is a time in a third of the room, and in the type of a score. The zero time survives the trip.
type instant int64

func (i instant) time() time.Time { return time.UnixMilli(int64(i)) }

func readDueAt(node *corev1.Node) instant { return instant(kube.DueAt(node).UnixMilli()) }

// dueTimes spares each pod the lookup and parsing of hundreds of nodes' due-at. The scheduler never
// changes a Node in place, so an entry under its address cannot be stale: a changed Node only misses.
type dueTimes struct {
	known  atomic.Pointer[map[*corev1.Node]instant]
	misses atomic.Int64
}

func (d *dueTimes) of(node *corev1.Node) instant {
	if known := d.known.Load(); known != nil {
		if t, found := (*known)[node]; found {
			return t
		}
	}
	d.misses.Add(1)
	return readDueAt(node)
}

// refresh reads all nodes again once the misses have cost as much as that does.
func (d *dueTimes) refresh(nodes []fwk.NodeInfo) {
	if d.misses.Load() < int64(len(nodes)) {
		return
	}
	known := make(map[*corev1.Node]instant, len(nodes))
	for _, node := range nodes {
		known[node.Node()] = readDueAt(node.Node())
	}
	d.known.Store(&known)
	d.misses.Store(0)
}
