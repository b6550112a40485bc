package lifecycle

import (
	"slices"
	"time"
)

// Standing is where a node stands at one moment. It needs only the Node and the Rules, so every
// program can reckon it, with the node's agent alive or dead.
type Standing struct {
	// Policy governs the node. It is nil if none selects it, or several tie.
	Policy *Policy
	Ages

	// Hold, if set, forbids every disruption of the node.
	Hold Wait

	// DueAt is when the node becomes or became due, for any reason known now.
	DueAt time.Time
	// Reason is set once the node is due, and Detail says more.
	Reason Reason
	Detail string
	// Drift is why the node is drifted, whether or not that makes it due.
	Drift string
	// NoticeAt is the time of the nearest notice that the policy drains for.
	NoticeAt time.Time

	// Wait, if set, keeps a due node out of the queue.
	Wait Wait
	// Gentle is set when the node is due only for drift that waits: its drain never forces.
	Gentle bool
	// Interrupted is set when the node needs neither a turn nor a window.
	Interrupted bool
	// NoticeCordon is set when a notice cordons the node whatever maxCordoned says.
	NoticeCordon bool

	// Keep is set when provisioners should be asked to leave the node alone.
	Keep bool

	// Wake is when the standing next changes by itself.
	Wake time.Time
}

// Queued reports whether the node is due and nothing of its own keeps it from a turn.
func (s *Standing) Queued() bool { return s.Reason != "" && !s.Wait.Waiting() }

// hardAt is the nearest time by which the node should be empty.
func (s *Standing) hardAt() time.Time { return Sooner(s.NoticeAt, s.MaxAgeAt) }

// wantsCordon reports whether the node should be cordoned while it waits, if maxCordoned allows.
func (s *Standing) wantsCordon() bool {
	return s.Queued() || s.Wait.Cause == CauseCordonOnly || s.NoticeCordon && !s.Hold.Waiting() && s.Wait.Cause != CauseDeleting
}

// Assess reckons where a node stands.
func (r Rules) Assess(n *Node, now time.Time) Standing {
	var s Standing
	chosen := r.Choose(n.Labels)
	if len(chosen) == 1 {
		s.Policy = chosen[0]
	}
	var problems []string
	s.Ages, problems = n.ages(s.Policy)
	problems = slices.Concat(n.Problems, problems)
	s.Hold = r.hold(n, chosen, problems, now)

	rec := n.OwnRecord()
	if s.Policy != nil && len(s.Policy.Problems) == 0 && len(problems) == 0 {
		s.weighAutomatic(n, now)
	}
	if n.Retire != "" {
		s.weigh(Requested, "retire: "+Quote(n.Retire), firstSeen(rec.RequestedSince, now), now)
	}
	s.Gentle = s.Reason == Drifted && s.Policy.Drift.Wait
	if s.NoticeCordon && (s.Reason == "" || s.Gentle && (rec.DriftBlocked || n.Protected)) {
		s.Reason, s.Gentle = Maintenance, false
		s.Wait = Wait{CauseCordonOnly, "a person to retire it: the policy only cordons for " + s.noticeFor(n, NoticeCordon)}
	}
	if s.Reason != "" {
		s.Wait = s.wait(n, now)
	}

	young := !s.MinAgeAt.IsZero() && now.Before(s.MinAgeAt)
	ours := young || s.Gentle || rec.Phase.InTurn()
	acts := !s.Hold.Waiting() || s.Hold.Cause == CausePaused && s.Policy != nil && s.Policy.Mode != ModeObserve
	s.Keep = r.Paused(StopScaleDown, n.Labels, now) != nil || acts && ours && rec.Phase != Drained

	wake := alarm{now: now, at: s.Wake}
	wake.set(s.MinAgeAt, s.Expiry, s.MaxAgeAt, rec.BackoffUntil)
	for i := range r.Pauses {
		wake.set(r.Pauses[i].Until)
	}
	s.Wake = wake.at
	return s
}

// weighAutomatic weighs the reasons that need no person, from the weakest to the strongest.
func (s *Standing) weighAutomatic(n *Node, now time.Time) {
	p, rec, grant := s.Policy, n.OwnRecord(), n.OwnGrant()
	if s.Drift = p.Drift.drift(n); s.Drift != "" {
		s.weigh(Drifted, s.Drift, later(firstSeen(rec.DriftedSince, now), s.MinAgeAt), now)
	}
	if p.MaxAge > 0 && grant.Policy == p.Name && grant.EarlyBorn.Equal(s.Born) {
		s.weigh(Expired, "due early to be gone by its maxAge, "+FormatTime(s.MaxAgeAt), later(grant.EarlyAt, s.MinAgeAt), now)
	}
	s.weigh(Expired, "expired at "+FormatTime(s.Expiry), s.Expiry, now)

	for _, notice := range rec.Notices {
		at := firstSeen(rec.NoticeSince, now)
		// minAge holds a notice back only if a whole TGP still fits between the two.
		if notice.Kind != Interruption && !notice.NotBefore.Add(-p.TGP).Before(s.MinAgeAt) {
			at = later(at, s.MinAgeAt)
		}
		switch p.onNotice(notice.Kind) {
		case NoticeDrain:
			s.weigh(Maintenance, notice.String(), at, now)
			s.NoticeAt = Sooner(s.NoticeAt, notice.NotBefore)
			s.Interrupted = s.Interrupted || notice.Kind == Interruption
			s.NoticeCordon = s.NoticeCordon || notice.Kind == Interruption
		case NoticeCordon:
			s.DueAt = Sooner(s.DueAt, at)
			s.NoticeCordon = s.NoticeCordon || reached(at, now)
		case NoticeNotify:
		}
	}
}

// weigh notes a reason that holds from at on. Maintenance outranks all; otherwise the later call wins.
func (s *Standing) weigh(reason Reason, detail string, at, now time.Time) {
	s.DueAt = Sooner(s.DueAt, at)
	switch {
	case !reached(at, now):
		s.Wake = Sooner(s.Wake, at)
	case s.Reason != Maintenance:
		s.Reason, s.Detail = reason, detail
	}
}

func (s *Standing) noticeFor(n *Node, action NoticeAction) string {
	notices := n.OwnRecord().Notices
	i := slices.IndexFunc(notices, func(notice Notice) bool { return s.Policy.onNotice(notice.Kind) == action })
	if i < 0 {
		return "a notice"
	}
	s.Detail = notices[i].String()
	return s.Detail
}

// wait returns what keeps a due node out of the queue.
func (s *Standing) wait(n *Node, now time.Time) Wait {
	rec, grant := n.OwnRecord(), n.OwnGrant()
	switch {
	case s.Hold.Waiting():
		return s.Hold
	case n.Deleting || grant.Removing || n.Disrupted:
		return Wait{CauseDeleting, "its removal, which has begun"}
	case s.Wait.Waiting():
		return s.Wait
	case s.Reason == Drifted && rec.RebootedFor == s.Drift:
		return Wait{CauseDriftStopped, "a fix for drift that a reboot did not cure: " + s.Drift}
	case s.Reason == Drifted && grant.DriftStopped && grant.Policy == s.Policy.Name:
		return Wait{CauseDriftStopped, bornDriftedText}
	case s.Gentle && n.Protected:
		return Wait{CauseDriftBlocked, "its expiry, or the removal of karpenter.sh/do-not-disrupt from the Node"}
	case s.Gentle && rec.DriftBlocked:
		return Wait{CauseDriftBlocked, "its expiry, or for its blocking pods to leave"}
	case s.Policy.Mode == ModeCordon:
		return waitf(CauseCordonOnly, "a person to drain it: policy %s only cordons", s.Policy.Name)
	case now.Before(rec.BackoffUntil) && !s.Interrupted && s.Reason == rec.Reason:
		return backoffWait(rec.BackoffUntil)
	}
	return Wait{}
}

// firstSeen is when a reason was recorded, or now if the agent has yet to record it.
func firstSeen(recorded, now time.Time) time.Time { return Sooner(recorded, second(now)) }

// MayRemove reports whether the machine behind the node may be deleted now.
func (s *Standing) MayRemove(n *Node) bool {
	rec := n.OwnRecord()
	// The agent may be dead: its word holds only while the cordon stands and the machine is the same.
	if rec.Phase != Drained || !n.Tainted || changed(rec.Machine, n.Machine) {
		return false
	}
	if s.Hold.Waiting() || s.Reason == "" || s.Wait.Cause == CauseCordonOnly || s.Reason == Drifted && n.OwnGrant().DriftStopped {
		return false
	}
	return s.Policy.Mode == ModeEnforce && s.Policy.Name == rec.Policy && s.Policy.Finish == FinishDelete
}

// Guarded reports whether Karpenter should be refused the deletion of the node's NodeClaim. A
// node that is broken or going is never guarded, or its repair and its deletion would hang.
func (r Rules) Guarded(n *Node, s *Standing, spot bool, now time.Time) bool {
	rec := n.OwnRecord()
	if spot || !n.Ready || n.Deleting || n.OwnGrant().Removing || !rec.ReadsNotices {
		return false
	}
	if r.Paused(StopScaleDown, n.Labels, now) != nil {
		return true
	}
	p := s.Policy
	return p != nil && len(p.Problems) == 0 && p.Mode != ModeObserve && p.onNotice(Scheduled) != NoticeDrain && rec.Phase != Drained
}
