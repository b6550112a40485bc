package evict

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"curfew.dev/curfew/internal/agent/client"
	"curfew.dev/curfew/internal/gate"
	"curfew.dev/curfew/internal/redact"
	"curfew.dev/curfew/internal/words"
	"curfew.dev/curfew/lifecycle/drain"
)

// Result is how a request ended. It is empty for one that was called off, and for a dry run.
type Result string

// The results, as curfew_evictions_total shows them.
const (
	Evicted Result = "evicted"
	Forced  Result = "forced"
	Blocked Result = "blocked"
	Failed  Result = "error"
	gone    Result = "gone"
)

// Results lists every result.
func Results() []string {
	return []string{string(Evicted), string(Forced), string(Blocked), string(Failed), string(gone)}
}

// Reply is the answer to one eviction or delete.
type Reply struct {
	drain.Step
	Grace  time.Duration
	Result Result
	// MarkErr is why a forced pod could not be marked as a disruption target.
	MarkErr error

	serial     int
	dryRun     drain.DryRun
	budgets    []string
	refusal    string
	failure    string
	retryAfter time.Duration
}

var (
	budgetName = regexp.MustCompile(`disruption budget (\S+)`)
	// A webhook or an admission policy chooses its own status code, so only the API server's wording tells a refusal.
	webhookDenial = regexp.MustCompile(`(?s)^admission webhook "([^"]*)" denied the request(?:: (.*))?`)
	policyDenial  = regexp.MustCompile(`(?s)ValidatingAdmissionPolicy '([^']*)' (?:with binding '[^']*' )?denied request: (.*)`)
)

// refusal words a denial of an eviction. It is empty for any other error, and for a denial by the agent's own
// admission policies, which is a fault of the installation.
func refusal(err error) string {
	if err == nil {
		return ""
	}
	if m := webhookDenial.FindStringSubmatch(redact.Text(err.Error())); m != nil {
		return fmt.Sprintf("webhook %s refuses its eviction: %s", words.Quote(m[1]), words.Quote(m[2]))
	}
	m := policyDenial.FindStringSubmatch(redact.Text(err.Error()))
	if m != nil && !strings.HasPrefix(m[1], "curfew-agent-") {
		return fmt.Sprintf("admission policy %s refuses its eviction: %s", words.Quote(m[1]), words.Quote(m[2]))
	}
	return ""
}

// metNamesake knows the words of the admission policy curfew-agent-evictions, which cannot answer with a conflict.
func metNamesake(err error) bool {
	return apierrors.IsForbidden(err) && strings.HasSuffix(err.Error(), "the pod of that name has another UID")
}

func (r *Reply) classify(err error) {
	forcing := r.Action == drain.Force
	cause, refused := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	denial := refusal(err)
	switch {
	case err == nil && forcing:
		r.Result = Forced
	case err == nil:
		r.Result = Evicted
	case errors.Is(err, context.Canceled), errors.Is(err, gate.ErrClosed):
	case denial != "" && !forcing:
		r.Result, r.refusal = Blocked, denial
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), metNamesake(err),
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		r.Result = gone
	// A bare 429 could be throttling, so the cause decides. The names stand in until the budgets' watch is in sync.
	case refused:
		r.Result, r.budgets = Blocked, []string{"(unnamed)"}
		if m := budgetName.FindStringSubmatch(cause.Message); m != nil {
			r.budgets = m[1:]
		}
	// For overlapping budgets the API server gives a 500 with no cause, only this text.
	case strings.Contains(err.Error(), "more than one PodDisruptionBudget"):
		r.Result, r.budgets = Blocked, []string{"(more than one)"}
	default:
		seconds, _ := apierrors.SuggestsClientDelay(err)
		r.Result, r.failure, r.retryAfter = Failed, failure(r.Pod, forcing, err), time.Duration(seconds)*time.Second
	}
}

// classifyDryRun keeps only whether a webhook or an admission policy refuses, and any fault. Nothing was evicted.
func (r *Reply) classifyDryRun(err error) {
	r.classify(err)
	switch {
	case r.refusal != "":
		r.dryRun = drain.Refused
	case r.Result == Evicted, r.Result == Blocked:
		r.dryRun = drain.NotRefused
	}
	r.Result, r.budgets = "", nil
}

// failure leaves the pod's name out where it can, so that one fault is reported once and not once a pod.
func failure(pod drain.Pod, forcing bool, err error) string {
	what, right := "evict", "create pods/eviction"
	if forcing {
		what, right = "delete", "delete pods"
	}
	var status apierrors.APIStatus
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("requests to %s pods time out", what)
	case !errors.As(err, &status):
		return fmt.Sprintf("requests to %s pods do not reach the API server", what)
	case client.LacksRight(err, strings.Fields(right)[0]):
		return fmt.Sprintf("the agent lacks the right to %s in namespace %s", right, pod.Namespace)
	}
	answer := words.Quote(redact.Text(err.Error()))
	return fmt.Sprintf("cannot %s pod %s (%s: %d): %s", what, pod, right, status.Status().Code, answer)
}
