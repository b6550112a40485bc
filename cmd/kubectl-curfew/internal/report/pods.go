package report

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"curfew.dev/curfew/cmd/kubectl-curfew/internal/cluster"
	"curfew.dev/curfew/cmd/kubectl-curfew/internal/term"
	"curfew.dev/curfew/lifecycle"
	"curfew.dev/curfew/lifecycle/kube"
)

// podsOf reads a node's pods for the rules, with the budgets that would refuse each.
func podsOf(workloads *cluster.Workloads, node string) []lifecycle.Pod {
	pods := make([]lifecycle.Pod, len(workloads.Pods[node]))
	for i, obj := range workloads.Pods[node] {
		if pods[i] = kube.Pod(obj); !pods[i].Stays() {
			pods[i].ClosedBudgets = kube.Budgets(obj, workloads.Budgets(obj)).Closed
		}
	}
	return pods
}

// Pods lists the pods that have to leave node i, in its turn or when that comes.
func (w *World) Pods(i int, workloads *cluster.Workloads) []Pod {
	steps, _ := w.Facts[i].OwnRecord().Drain.Steps(podsOf(workloads, w.Facts[i].Name), w.Now)
	pods := make([]Pod, len(steps))
	budgets := map[string][]*policyv1.PodDisruptionBudget{}
	for _, obj := range workloads.Pods[w.Facts[i].Name] {
		budgets[string(obj.UID)] = workloads.Budgets(obj)
	}
	for k := range steps {
		pods[k] = podReport(&steps[k], budgets[steps[k].Pod.UID])
	}
	return pods
}

func podReport(step *lifecycle.Step, budgets []*policyv1.PodDisruptionBudget) Pod {
	b := &step.Blocker
	pod := Pod{
		Namespace: step.Pod.Namespace, Name: step.Pod.Name, State: Evictable, ForceAt: step.ForceAt,
		Annotation: b.Protection.Annotation, Budgets: b.Budgets, Blocker: b.String(),
	}
	switch {
	case step.Action == lifecycle.Abandon:
		pod.State = Stuck
	case step.Pod.Terminating():
		pod.State = Terminating
	case b.Kind == lifecycle.BlockedByAnnotation:
		words := []string{"kubectl", "annotate", "pod", "-n", pod.Namespace, pod.Name}
		for _, protection := range step.Pod.Protections {
			words = append(words, protection.Annotation+"-")
		}
		pod.State, pod.Unblock = Blocked, term.Command(words...)
		if closed := step.Pod.ClosedBudgets; len(closed) > 0 {
			pod.Budgets, pod.Blocker = closed, pod.Blocker+", and then "+lifecycle.Blocker{Kind: lifecycle.BlockedByBudget, Budgets: closed}.String()
		}
	case b.Kind == lifecycle.BlockedByBudget:
		pod.State, pod.Unblock = Blocked, term.Command("kubectl", "delete", "pod", "-n", pod.Namespace, pod.Name)
		k := slices.IndexFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool { return budget.Name == b.Budgets[0] })
		if len(b.Budgets) == 1 && k >= 0 {
			pod.Blocker += fmt.Sprintf(" (%d healthy, needs %d)", budgets[k].Status.CurrentHealthy, budgets[k].Status.DesiredHealthy)
		}
	case step.Action == lifecycle.Defer:
		pod.State = Deferred
	}
	return pod
}
