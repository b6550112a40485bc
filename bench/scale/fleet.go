package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"curfew.dev/curfew/bench/internal/figures"
	"curfew.dev/curfew/bench/internal/rig"
	"curfew.dev/curfew/internal/agent"
	"curfew.dev/curfew/internal/words"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/test/lab"
)

const (
	policy   = "fleet"
	fullNode = 110
	// Nodes that are workloadGroups apart run pods of the same workloads.
	workloadGroups = 100
	// width is how many requests the benchmark itself has in flight.
	width = 16
	// patience is for a step that concerns every node.
	patience = 20 * time.Minute
)

type fleet struct {
	*rig.Rig
	name        string
	namespaces  int
	sheet       *figures.Sheet
	coordinator *rig.Program
	members     []member
	started     time.Time
	running     sync.WaitGroup
	wire        wire
	// surges is set for a fleet of Deployments, under a policy that leaves surge on.
	surges bool
}

type member struct {
	*agent.Agent
	stop context.CancelFunc
}

func newFleet(sheet *figures.Sheet, name string, size, namespaces int) *fleet {
	return &fleet{name: name, namespaces: namespaces, sheet: sheet, members: make([]member, size)}
}

func (f *fleet) add(figure string, value float64) { f.sheet.Add(key(f.name, figure), value) }

type step struct {
	name string
	do   func(context.Context) error
}

func (f *fleet) retirementSteps(pods int) []step {
	return []step{
		{"start", func(ctx context.Context) error { return f.start(ctx, pods) }},
		{"status updates", f.updateStatuses},
		{"status and plan", f.timeCommands},
		{"restart", f.restart},
		{"retirement", f.retire},
	}
}

// run takes the steps on a cluster of the fleet's own.
func (f *fleet) run(ctx context.Context, steps []step) (err error) {
	if f.Rig, err = rig.Start(ctx, lab.Options{Audit: true}, "curfew-coordinator", "kubectl-curfew"); err != nil {
		return err
	}
	defer f.Stop()
	ctx, stop := context.WithCancel(ctx)
	defer f.running.Wait()
	defer stop()

	for _, step := range append([]step{{"namespaces", f.addNamespaces}}, steps...) {
		began := time.Now()
		if err := step.do(ctx); err != nil {
			if f.coordinator != nil {
				err = fmt.Errorf("%w\n%s", err, f.coordinator.Tail(10))
			}
			return fmt.Errorf("%s nodes: %s: %w", f.name, step.name, err)
		}
		fmt.Fprintf(os.Stderr, "%s nodes: %s took %s\n", f.name, step.name, time.Since(began).Round(time.Second))
	}
	return nil
}

func namespaceName(i int) string { return fmt.Sprint("team-", i) }

func (f *fleet) addNamespaces(ctx context.Context) error {
	return rig.Each(f.namespaces, width, func(i int) error {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceName(i)}}
		_, err := f.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		return err
	})
}

// setPolicy has a fixed budget of a tenth of the fleet: nothing replaces the nodes, so 10% would dwindle with them.
func (f *fleet) setPolicy(ctx context.Context, expireAfter string) error {
	spec := fmt.Sprintf("selector: {}, expireAfter: %s, terminationGracePeriod: 1h, budgets: [{nodes: %d}], finish: {action: Delete}", expireAfter, len(f.members)/10)
	if !f.surges {
		spec += ", " + rig.NoSurge
	}
	return f.Put(ctx, "CurfewPolicy", policy, spec)
}

// start brings up a fleet that is a day from its expiry.
func (f *fleet) start(ctx context.Context, pods int) (err error) {
	if err := f.setPolicy(ctx, "30d"); err != nil {
		return err
	}
	born := words.FormatTime(time.Now().AddDate(0, 0, -29))
	if err := rig.Each(len(f.members), width, func(i int) error {
		node := rig.NewNode(i)
		node.Annotations = map[string]string{api.AnnotationBornAt: born}
		if err := f.Kubelet.Register(ctx, node); err != nil {
			return err
		}
		for j := range pods {
			pod := f.podOf(i, j, i)
			if _, err := f.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		return f.startAgent(ctx, i)
	}); err != nil {
		return err
	}
	f.started = time.Now()
	if f.coordinator, err = f.Run(ctx, rig.Launch{Account: rig.Coordinator()}); err != nil {
		return err
	}
	return f.awaitRest(ctx)
}

// podOf returns pod j of node i, bound to a node that may be another.
func (f *fleet) podOf(i, j, on int) *corev1.Pod {
	pod := rig.NewPod(namespaceName(i%workloadGroups%f.namespaces), fmt.Sprintf("pod-%d-%d", i, j), rig.NodeName(on), fmt.Sprintf("service-%d-%d", i%workloadGroups, j))
	if f.surges {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "hash"
		pod.OwnerReferences[0].Name += "-hash"
	}
	return pod
}

func (f *fleet) startAgent(ctx context.Context, i int) error {
	kubeconfig, err := f.KubeconfigFor(ctx, rig.Agent(rig.NodeName(i)))
	if err != nil {
		return err
	}
	config, err := lab.RESTConfig(kubeconfig)
	if err != nil {
		return err
	}
	f.wire.tap(config)
	m := &f.members[i]
	if m.Agent, err = agent.New(agent.Config{NodeName: rig.NodeName(i), API: config, Log: slog.New(slog.DiscardHandler)}); err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	m.stop = stop
	f.running.Go(func() { _ = m.Run(running) }) // It fails only for a source of signals, and has none.
	return lab.Until(ctx, lab.Patience, "the agent is in sync", m.Ready)
}

// awaitRest waits until the coordinator knows of every node and has stopped planning.
func (f *fleet) awaitRest(ctx context.Context) error {
	return lab.Until(ctx, patience, "the coordinator is at rest", func() error {
		before, err := f.plans(ctx)
		if err := errors.Join(err, rig.Sleep(ctx, 3*time.Second), f.coordinator.Ready(ctx)); err != nil {
			return err
		}
		after, plansErr := f.plans(ctx)
		active, err := f.coordinator.Metric(ctx, "curfew_pool_nodes", "phase=Active")
		if err = errors.Join(plansErr, err); err == nil && (after != before || int(active) != len(f.members)) {
			err = fmt.Errorf("it sees %.0f Active nodes and has just made %.0f plans", active, after-before)
		}
		return err
	})
}

func (f *fleet) plans(ctx context.Context) (float64, error) {
	return f.coordinator.Metric(ctx, "curfew_coordinator_plans_total")
}
