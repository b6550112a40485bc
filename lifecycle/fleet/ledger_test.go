package fleet

import (
	"fmt"
	"testing"
	"time"

	"curfew.dev/curfew/lifecycle/node"
	"curfew.dev/curfew/lifecycle/policy"
)

func TestOffersThatWouldOverfillAPoolWaitForALaterPlan(t *testing.T) {
	now := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	v := View{Rules: node.Rules{Policies: []policy.Policy{{Name: "web", Mode: policy.ModeEnforce, Budgets: []policy.Budget{{Nodes: policy.Amount{N: 100}}}}}}}
	for i := range 100 {
		name := fmt.Sprint("n", i)
		v.Nodes = append(v.Nodes, node.Node{Name: name, UID: name, Created: now, Ready: true, Retire: "now"})
	}
	baselines := map[string]int{}
	for i := range 100 {
		baselines[fmt.Sprint("shop/Deployment/app-", i)] = 1
	}

	plan := Plan(v, now).Pools[0]
	for _, k := range plan.Offering {
		plan.Ledger.Turns[k].Baselines = baselines
	}
	v.Ledgers = map[string]Ledger{"web": plan.Fitted()}
	if got, want := len(v.Ledgers["web"].Turns), maxWorkloadBytes/plan.Ledger.Turns[0].workloadBytes()+1; len(plan.Offering) != 100 || got != want {
		t.Fatalf("of %d offers, %d turns are stored; want %d", len(plan.Offering), got, want)
	}
	if next := Plan(v, now).Pools[0]; len(next.Begun) > 0 || next.Wait != ledgerFullWait() {
		t.Errorf("the full pool begins %d turns, and waits for %q", len(next.Begun), next.Wait.Text)
	}
}

func TestATurnStoredWithoutAStageWasOfferedAtItsGrant(t *testing.T) {
	turn := Turn{UID: "a", Granted: time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)}
	if stage := StageOf(&turn, &node.Node{UID: "a"}); stage != Offered || !turn.OfferedAt().Equal(turn.Granted) {
		t.Errorf("it is %s, and was offered at %s", stage, turn.OfferedAt())
	}
}
