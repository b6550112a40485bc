package rooms

import (
	"slices"
	"sync"
	"testing"
	"time"

	"curfew.dev/curfew/cmd/curfew-coordinator/internal/cluster"
	"curfew.dev/curfew/cmd/curfew-coordinator/internal/pass"
	"curfew.dev/curfew/cmd/curfew-coordinator/internal/queue"
	"curfew.dev/curfew/internal/mirror"
	"curfew.dev/curfew/internal/times"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/lifecycle/room"
)

// Every search begins with its node's pods unread. A node that is taken for its host gets no cordon and no room ahead, in any pool.
func TestASearchTakesOtherNodesForItsHostsOnlyUntilThePlaceholdersAreListed(t *testing.T) {
	young := &cluster.Node{Marks: map[string]string{api.AnnotationOptOuts: api.KarpenterDoNotDisrupt}}
	young.Name = "young"
	snapshot := &cluster.Snapshot{Nodes: map[string]*cluster.Node{"young": young}}
	p := pass.New(snapshot, queue.New(t.Context(), &sync.WaitGroup{}, func() {}), &times.Alarm{}, time.Time{})

	moves := map[string]room.Move{"waits": {Host: "lender"}, "moved": {Host: "former", Done: true}}
	known := room.Hosts(moves, []room.Placeholder{{Node: "new"}, {Name: "pending"}})
	for listed, want := range map[bool][]string{true: nil, false: {"young"}} {
		r := &Room{Unseen: mirror.ErrSyncing, Listed: listed}
		r.Keep = slices.Clone(known)
		got := stateOf(p, r)
		if !slices.Equal(got.Keep, []string{"lender", "new"}) || !slices.Equal(got.MayKeep, want) {
			t.Errorf("with the placeholders listed (%t), the search keeps %v and may keep %v; want its two hosts and %v",
				listed, got.Keep, got.MayKeep, want)
		}
	}
}
