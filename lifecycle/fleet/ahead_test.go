package fleet

import (
	"testing"
	"time"

	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
	"curfew.dev/curfew/lifecycle/room"
)

// Until its placeholders are read, a search takes every node with an opt-out for a host. A node with room ahead has one too.
func TestRoomAheadStaysWhilePlaceholdersAreUnread(t *testing.T) {
	now := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	v := View{Rules: node.Rules{Policies: []policy.Policy{{
		Name: "web", Mode: policy.ModeEnforce, Budgets: []policy.Budget{{Nodes: policy.Amount{N: 1}}},
		MaxCordoned: policy.Amount{N: 2}, Surge: &policy.Surge{Capacity: true, Wait: true, Timeout: time.Hour},
	}}}}
	for _, name := range []string{"a", "b", "c", "d"} {
		v.Nodes = append(v.Nodes, node.Node{Name: name, UID: name, Created: now, Ready: true, Retire: "now"})
	}
	for range 2 {
		ledger := Plan(v, now).Pools[0].Ledger
		if got := ledger.Ahead.Nodes; len(got) != 1 || got[0].Name != "b" {
			t.Fatalf("with the rooms %v, room is made ahead for %v; want b", v.Rooms, got)
		}
		v.Ledgers, v.Rooms = map[string]Ledger{"web": ledger}, map[string]room.State{"a": {Unseen: true, MayKeep: []string{"b"}}}
	}
}
