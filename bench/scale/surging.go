package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"curfew.dev/curfew/bench/internal/figures"
	"curfew.dev/curfew/bench/internal/rig"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/test/lab"
)

// The figures of the surging fleet.
const (
	movingMemory = "coordinator: MiB while every pod of a tenth of the nodes is aside"
	asideSeconds = "seconds from the request until those pods are aside"
)

// surgingSteps are packedSteps under surge. The benchmark plays the scheduler and the ReplicaSets.
func (f *fleet) surgingSteps() []step {
	f.surges = true
	steps := f.packedSteps()
	return []step{steps[0], steps[1], {"surge", f.surgeATenth}, steps[len(steps)-1]}
}

// surgeATenth retires a tenth of the nodes at once. Their pods are replaced only when every one of them is aside.
func (f *fleet) surgeATenth(ctx context.Context) error {
	tenth, began := len(f.members)/10, time.Now()
	if err := f.request(ctx, tenth); err != nil {
		return err
	}
	if err := lab.Until(ctx, patience, "every pod is aside", func() error {
		return errors.Join(rig.Sleep(ctx, time.Second), f.bindPlaceholders(ctx, tenth), f.areAside(ctx, tenth*packedPods))
	}); err != nil {
		return err
	}
	f.add(asideSeconds, time.Since(began).Seconds())
	if err := rig.Sleep(ctx, 10*time.Second); err != nil {
		return err
	}
	usage, err := f.coordinator.Usage()
	if err != nil {
		return err
	}
	f.add(movingMemory, usage.Resident)
	f.add(recoveringHeap, usage.Anonymous)
	if err := f.replacePods(ctx, tenth); err != nil {
		return err
	}
	for _, m := range f.members[:tenth] {
		m.stop()
	}
	usage, usageErr := f.coordinator.Usage()
	sent, err := f.coordinatorRequests(began)
	f.add(coordinatorPeak, usage.Peak)
	f.add(turnRequests, sent/float64(tenth))
	return errors.Join(usageErr, err)
}

// bindPlaceholders puts each on the node that replacePods will use.
func (f *fleet) bindPlaceholders(ctx context.Context, gone int) error {
	pods := f.Client.CoreV1().Pods(api.PlaceholderNamespace)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return err
	}
	return rig.Each(len(list.Items), width, func(k int) error {
		var from int
		if _, err := fmt.Sscanf(list.Items[k].Annotations[api.AnnotationForNode], "node-%d", &from); err != nil {
			return err
		}
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: list.Items[k].Name}, Target: corev1.ObjectReference{Name: rig.NodeName(from + gone)}}
		return pods.Bind(ctx, binding, metav1.CreateOptions{})
	})
}

func (f *fleet) areAside(ctx context.Context, want int) error {
	list, err := f.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: api.AnnotationSetAside, ResourceVersion: "0"})
	if err == nil && len(list.Items) != want {
		return fmt.Errorf("%d of %d are", len(list.Items), want)
	}
	return err
}

func reportSurging(sheet *figures.Sheet, size int) {
	all := func(figure string) figures.Samples { return sheet.Samples[key(surgingName(size), figure)] }
	fmt.Printf("\n%d nodes of %d pods, under surge\n", size, packedPods)
	for _, figure := range []string{asideSeconds, recoverySeconds, turnRequests, coordinatorPeak, recoveringHeap} {
		sheet.Show(figure, all(figure))
	}
	sheet.AtMost(movingMemory, all(movingMemory).Max(), 80)
	sheet.AtMost(restRequests, all(restRequests).Max(), 0)
}

func surgingName(size int) string { return packedName(size) + " surging" }
