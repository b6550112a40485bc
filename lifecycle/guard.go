package lifecycle

import (
	"slices"
	"time"
)

const (
	zoneLabel = "topology.kubernetes.io/zone"
	// bootPatience is how long a new node may take to become Ready before it counts as down.
	bootPatience = 15 * time.Minute
	// birthDrift is how soon after its birth a node's drift counts as drift from birth.
	birthDrift = 5 * time.Minute
	// driftWaveGap is how long no node is drifted before the next drift is a new wave.
	driftWaveGap = time.Hour

	bornDriftedText = "a fix for replacements that are born drifted; retire those, or edit the policy, to go on"
)

// down reports whether the node has gone NotReady, or has had long enough to boot.
func (n *Node) down(now time.Time) bool {
	return !n.Ready && (!n.NeverReady || reached(n.Created.Add(bootPatience), now))
}

// failed is down, but for a node that is meant to be: it is rebooting or being removed.
func (n *Node) failed(now time.Time) bool { return n.down(now) && !n.Deleting && n.Phase() != Drained }

func isOutage(failed, size int) bool { return failed >= 3 && failed*3 >= size }

// zoneOutages returns the zones in which a third of these nodes have failed.
func zoneOutages(nodes []Node, among []int, now time.Time) map[string]bool {
	size, failed := map[string]int{}, map[string]int{}
	for _, i := range among {
		n := &nodes[i]
		if zone := n.Labels[zoneLabel]; zone != "" && (n.Ready || n.down(now)) {
			size[zone]++
			if n.failed(now) {
				failed[zone]++
			}
		}
	}
	outages := map[string]bool{}
	for zone, n := range failed {
		outages[zone] = isOutage(n, size[zone])
	}
	return outages
}

// guard returns what forbids every new turn in the pool.
func (p *pool) guard() Wait {
	if p.Policy.Unlimited() {
		return Wait{}
	}
	own := zoneOutages(p.nodes, p.Members, p.now)
	failed, failedZone := 0, ""
	for _, i := range p.Members {
		n := &p.nodes[i]
		if n.failed(p.now) {
			failed++
		}
		if zone := n.Labels[zoneLabel]; own[zone] || p.outages[zone] {
			failedZone = max(failedZone, zone)
		}
	}
	switch {
	case isOutage(failed, p.census.size[group{}]):
		return Wait{CauseOutage, "the end of an outage: a third of the pool is NotReady"}
	case failedZone != "":
		return waitf(CauseOutage, "the end of an outage: a third of zone %s is NotReady", failedZone)
	case len(p.strandedFrom) > 0:
		slices.Sort(p.strandedFrom)
		return waitf(CauseUnplaced, "unschedulable pods displaced from %s to be placed", Summarize(p.strandedFrom, ", "))
	}
	return Wait{}
}

// stopBornDrift stops drift rotation when it cannot end: a node born since it began is drifted from birth.
func (p *pool) stopBornDrift() {
	ledger := &p.Ledger
	var drifted []int
	for _, i := range p.Members {
		rec := p.nodes[i].OwnRecord()
		p.driftDrained = p.driftDrained || rec.Phase == Drained && rec.Reason == Drifted
		if p.Nodes[i].Standing.Drift != "" {
			drifted = append(drifted, i)
		}
	}
	if ledger.Generation != p.Policy.Generation || !ledger.DriftQuietSince.IsZero() && reached(ledger.DriftQuietSince.Add(driftWaveGap), p.now) {
		ledger.DriftSince = time.Time{}
	}
	if p.driftDrained {
		ledger.DriftSince = firstSeen(ledger.DriftSince, p.now)
	}
	if ledger.DriftQuietSince = firstSeen(ledger.DriftQuietSince, p.now); len(drifted) > 0 || p.driftDrained || ledger.DriftSince.IsZero() {
		ledger.DriftQuietSince = time.Time{}
	}
	if ledger.DriftSince.IsZero() {
		return
	}
	p.wake.set(ledger.DriftQuietSince.Add(driftWaveGap))

	bornDrifted := func(i int) bool {
		born, rec := p.Nodes[i].Standing.Born, p.nodes[i].OwnRecord()
		if born.Before(ledger.DriftSince) {
			return false
		}
		p.wake.set(born.Add(birthDrift))
		// An agent takes drift at its first look as drift from birth, however slowly the node boots.
		return rec.Phase == "" || firstSeen(rec.DriftedSince, p.now).Sub(born) < birthDrift
	}
	var names []string
	for _, i := range drifted {
		if bornDrifted(i) {
			names = append(names, p.nodes[i].Name)
		}
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	p.Stall = Wait{CauseDriftStopped, bornDriftedText + ": " + Summarize(names, ", ")}
	for _, i := range drifted {
		if n, plan := &p.nodes[i], &p.Nodes[i]; (bornDrifted(i) || !n.Phase().InTurn()) && !n.leaving() {
			plan.Grant.DriftStopped = true
			plan.Grant.Removing = plan.Grant.Removing && plan.Standing.Reason != Drifted
		}
	}
}
