package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"curfew.dev/curfew/cmd/kubectl-curfew/internal/cluster"
	"curfew.dev/curfew/cmd/kubectl-curfew/internal/term"
	"curfew.dev/curfew/lifecycle"
)

// Explain tells all about node i. workloads is nil if the user may not read them.
func (w *World) Explain(i int, workloads *cluster.Workloads) Explanation {
	s := &w.Fleet.Nodes[i].Standing
	e := Explanation{Time: w.time(), Node: w.Node(i), Timeline: w.timeline(i), Pods: []Pod{}, Warnings: []string{}}
	e.Why = Why{Policy: w.whyPolicy(i), Reason: s.Detail, Queue: w.whyQueue(i)}
	_, e.Why.Agent = w.Agent(i)
	if said := w.said(i); said != "" && e.Node.Agent == Silent {
		e.Why.Agent += "; it last waited for " + said
	}
	if workloads == nil {
		e.Warnings = append(e.Warnings, "you may not list pods and PodDisruptionBudgets, so blockers are not shown")
	} else {
		e.Pods = w.Pods(i, workloads)
	}
	blocked := 0
	for _, pod := range e.Pods {
		if pod.State == Blocked {
			blocked++
		}
	}
	if blocked > 0 && e.Node.WaitingFor.Cause == lifecycle.CausePods {
		e.Node.WaitingFor.Message = term.Count(blocked, "blocking pod")
	}
	if e.Node.MissesMaxAge {
		e.Warnings = append(e.Warnings, "it will miss its maxAge if every drain takes its whole terminationGracePeriod")
	}
	if s.Drift != "" && s.Reason != lifecycle.Drifted {
		e.Warnings = append(e.Warnings, "it is drifted: "+s.Drift)
	}
	e.Remedies = w.remedies(i, &e.Node)
	return e
}

func (w *World) whyPolicy(i int) string {
	n, policy := &w.Facts[i], w.Fleet.Nodes[i].Standing.Policy
	var outranked, controlPlane []string
	for k := range w.Rules.Policies {
		switch other := &w.Rules.Policies[k]; {
		case other == policy:
		case other.Selects(n.Labels):
			outranked = append(outranked, fmt.Sprintf("%s (%d)", other.Name, other.Priority))
		case other.Selector.Matches(n.Labels):
			controlPlane = append(controlPlane, other.Name)
		}
	}
	switch {
	case policy == nil && len(outranked) > 0:
		return "none, because the highest priorities tie: " + lifecycle.Summarize(outranked, ", ")
	case policy == nil && len(controlPlane) > 0:
		return "none: this is a control-plane node, and the selector of " + lifecycle.Summarize(controlPlane, ", ") + " does not name its role label"
	case policy == nil:
		return "none selects this node"
	}
	why := policy.Name + ", which selects " + cmp.Or(SelectorText(policy.Selector), "all nodes")
	if len(outranked) > 0 {
		why += fmt.Sprintf(" and with priority %d outranks %s", policy.Priority, lifecycle.Summarize(outranked, ", "))
	}
	if len(policy.Problems) > 0 {
		return why + "; it is invalid"
	}
	terms := []string{"never expires", "never forces"}
	if policy.ExpireAfter > 0 {
		terms[0] = "expireAfter " + lifecycle.FormatDuration(policy.ExpireAfter)
	}
	if policy.TGP > 0 {
		terms[1] = "terminationGracePeriod " + lifecycle.FormatDuration(policy.TGP)
	}
	if policy.Spread > 0 {
		terms = append(terms, "spread "+lifecycle.FormatDuration(policy.Spread))
	}
	if policy.Mode != lifecycle.ModeEnforce {
		terms = append(terms, "mode "+string(policy.Mode))
	}
	why += ": " + strings.Join(terms, ", ")
	if n.ExpireAfter != "" {
		why += "; the node's own expire-after is " + lifecycle.Quote(n.ExpireAfter)
	}
	if n.MinAge != "" {
		why += "; the node's own min-age is " + lifecycle.Quote(n.MinAge)
	}
	return why
}

func (w *World) whyQueue(i int) string {
	plan := &w.Fleet.Nodes[i]
	if plan.Standing.Policy == nil {
		return ""
	}
	pool := w.pool(plan.Standing.Policy.Name)
	report := w.poolReport(pool)
	out := fmt.Sprintf("%d out of an allowance of %d", report.Out, report.Allowance)
	switch _, granted := w.turns[w.Facts[i].UID]; {
	case granted:
		return fmt.Sprintf("it holds a turn; %s, %d in line", out, len(pool.Queue))
	case w.Facts[i].Phase().InTurn():
		return ""
	case plan.HasTurn:
		return "it is next; " + out
	case plan.Place > 0 && len(report.Turns) > 0:
		return fmt.Sprintf("place %d of %d; %s (%s)", plan.Place, len(pool.Queue), out, lifecycle.Summarize(report.Turns, ", "))
	case plan.Place > 0:
		return fmt.Sprintf("place %d of %d; %s", plan.Place, len(pool.Queue), out)
	}
	return ""
}

func (w *World) timeline(i int) []Moment {
	s, rec := &w.Fleet.Nodes[i].Standing, w.Facts[i].OwnRecord()
	moments := []Moment{{s.Born, "born"}, {s.MinAgeAt, "minAge"}, {s.Expiry, "expiry"}}
	if !s.DueAt.Equal(s.Expiry) {
		moments = append(moments, Moment{s.DueAt, "due"})
	}
	moments = append(moments, Moment{rec.CordonedSince, "cordoned"}, Moment{rec.Drain.Started, "turn began"})
	if rec.Phase == lifecycle.Forcing || rec.Phase == lifecycle.Drained {
		moments = append(moments, Moment{rec.PhaseSince, strings.ToLower(string(rec.Phase))})
	}
	moments = append(moments, Moment{rec.Drain.Deadline, "deadline"}, Moment{s.MaxAgeAt, "maxAge"})
	for _, notice := range rec.Notices {
		moments = append(moments, Moment{notice.NotBefore.UTC(), fmt.Sprintf("%s notice %s", notice.Kind, lifecycle.Quote(notice.ID))})
	}
	moments = slices.DeleteFunc(moments, func(m Moment) bool { return m.Time.IsZero() })
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.Time.Compare(b.Time) })
	return moments
}
