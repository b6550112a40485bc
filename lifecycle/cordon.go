package lifecycle

import (
	"slices"
	"time"
)

// openAfter is how long displaced pods go without a node before the waiting nodes are opened for them.
const openAfter = 5 * time.Minute

// grantCordons closes waiting nodes to new pods, from the head of the queue, within maxCordoned.
func (p *pool) grantCordons() {
	if p.strandedSince.IsZero() {
		p.Ledger.Opened = false
	} else {
		p.Ledger.Opened = p.Ledger.Opened || reached(p.strandedSince.Add(openAfter), p.now)
		p.wake.set(p.strandedSince.Add(openAfter))
	}

	room := p.Policy.MaxCordoned.of(p.census.size[group{}])
	var waiting []int
	for _, i := range p.Members {
		n, plan := &p.nodes[i], &p.Nodes[i]
		switch s := &plan.Standing; {
		case plan.HasTurn || n.Phase().InTurn():
			// Taking the cordon away before the agent has the turn would open the node for a moment.
			plan.Grant.Cordon = n.OwnGrant().Cordon && plan.Grant.Ended.Equal(n.OwnGrant().Ended)
			room--
		case s.wantsCordon() && s.NoticeCordon:
			room--
		case s.wantsCordon():
			waiting = append(waiting, i)
		case n.Tainted:
			room--
		}
	}
	if p.Ledger.Opened || p.Policy.MaxCordoned.all() {
		for _, i := range waiting {
			p.Nodes[i].Grant.Open = p.Ledger.Opened && p.Policy.MaxCordoned.all()
		}
		return
	}

	slices.SortFunc(waiting, p.compareQueued)
	// Nodes that are cordoned keep their place before any other gets one, so that cordons do not wander.
	lifting := 0
	for _, i := range waiting {
		n := &p.nodes[i]
		granted := n.OwnGrant().Cordon && n.OwnGrant().Policy == p.Name
		switch {
		case (granted || n.Tainted) && room > 0:
			p.Nodes[i].Grant.Cordon = true
			room--
		case granted || n.Tainted:
			lifting++ // It counts until it is really lifted.
		}
	}
	room -= lifting
	for _, i := range waiting {
		if n, plan := &p.nodes[i], &p.Nodes[i]; room > 0 && !plan.Grant.Cordon && n.Ready && !plan.Silent {
			plan.Grant.Cordon = true
			room--
		}
	}
}
