// Command surge moves a full node's pods with no replica missing, by curfew and by a bare client that does the same, and compares their times.
// The scheduler and the controller-manager are real. The nodes and their pods are simulated.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"curfew.dev/curfew/bench/internal/figures"
	"curfew.dev/curfew/bench/internal/rig"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/test/lab"
)

const oldNode = "old"

type options struct {
	pods, deployments int
	startup           time.Duration
}

// A contender moves the pods off the old node. It may return before they have gone.
type contender struct {
	name    string
	prepare func(context.Context, *rig.Rig) (begin func() error, err error)
}

func main() {
	var o options
	flag.IntVar(&o.pods, "pods", 110, "pods on the node")
	flag.IntVar(&o.deployments, "deployments", 40, "Deployments that they belong to")
	flag.DurationVar(&o.startup, "startup", 2*time.Second, "how long a pod takes to become Ready")
	rounds := flag.Int("rounds", 3, "runs of each contender, in turn")
	out := flag.String("o", "", "save the samples in this file")
	strict := flag.Bool("strict", false, "fail if a target is missed")
	flag.Parse()
	rig.Main("bench/surge", time.Hour, func(ctx context.Context) error {
		if o.deployments < 1 || o.pods < o.deployments || o.pods > 110 || *rounds < 1 {
			return errors.New("need 1 <= -deployments <= -pods <= 110, and at least 1 of -rounds")
		}
		sheet := figures.New()
		for range *rounds {
			for _, c := range []contender{{"floor", prepareFloor}, {"curfew", prepareCurfew}} {
				if err := run(ctx, o, c, sheet); err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
			}
		}
		floor, curfew := sheet.Samples["floor/seconds"], sheet.Samples["curfew/seconds"]
		sheet.Show("seconds for the bare client", floor)
		sheet.Show("seconds for curfew", curfew)
		sheet.AtMost("curfew over the bare client", curfew.Median()/floor.Median(), 1.25)
		sheet.AtMost("Deployments that missed a replica under curfew", sheet.Samples["curfew/short"].Max(), 0)
		return sheet.Finish(*out, *strict)
	})
}

func prepareCurfew(ctx context.Context, r *rig.Rig) (func() error, error) {
	_, agentErr := r.Run(ctx, rig.Launch{Account: rig.Agent(oldNode)})
	_, coordinatorErr := r.Run(ctx, rig.Launch{Account: rig.Coordinator()})
	policyErr := r.Put(ctx, "CurfewPolicy", "all", "selector: {}, expireAfter: 30d, terminationGracePeriod: 1h")
	return func() error {
		patch := `{"metadata": {"annotations": {"` + api.AnnotationRetire + `": "a benchmark"}}}`
		_, err := r.Client.CoreV1().Nodes().Patch(ctx, oldNode, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		return err
	}, errors.Join(agentErr, coordinatorErr, policyErr, r.AwaitPhase(ctx, oldNode, "Active"))
}

// run times one contender on a control plane of its own, until the last old pod has gone.
func run(ctx context.Context, o options, c contender, sheet *figures.Sheet) error {
	r, err := rig.Start(ctx, lab.Options{Controllers: lab.WorkloadControllers(), Scheduler: true}, "curfew-agent", "curfew-coordinator")
	if err != nil {
		return err
	}
	defer r.Stop()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := fill(ctx, r, o); err != nil {
		return err
	}
	pods, err := watchPods(ctx, r.Cluster)
	if err != nil {
		return err
	}
	begin, err := c.prepare(ctx, r)
	// The controllers' rate limits get time to fill up again.
	if err = errors.Join(err, rig.Sleep(ctx, 3*time.Second)); err != nil {
		return err
	}
	pods.arm()
	began := time.Now()
	if err := begin(); err != nil {
		return err
	}
	// The pods of curfew's own DaemonSet stay.
	toMove := func(p *corev1.Pod) bool { return p.Namespace == metav1.NamespaceDefault && p.Spec.NodeName == oldNode }
	if err := pods.await(ctx, func() bool { return pods.count(toMove) == 0 }); err != nil {
		return fmt.Errorf("the old node is not empty: %w\n%s", err, r.Logs(10))
	}
	sheet.Add(c.name+"/seconds", time.Since(began).Seconds())
	sheet.Add(c.name+"/short", float64(pods.shortApps()))
	return nil
}

// fill runs the Deployments on the old node, and then adds two empty nodes.
func fill(ctx context.Context, r *rig.Rig, o options) error {
	add := func(name string) error {
		node := lab.NewNode(name)
		lab.SetCPU(node, 16)
		return r.Kubelet.Register(ctx, node)
	}
	if err := add(oldNode); err != nil {
		return err
	}
	if err := rig.Each(o.deployments, 40, func(i int) error {
		w := lab.Workload{
			Name: fmt.Sprint("app-", i), Replicas: int32((o.pods - i + o.deployments - 1) / o.deployments), CPU: "100m",
			Annotations: map[string]string{lab.AnnotationStartup: o.startup.String()},
		}
		if err := r.AddWorkload(ctx, w); err != nil {
			return err
		}
		return lab.Until(ctx, lab.Patience, w.Name+" is whole", func() error { return errors.Join(rig.Sleep(ctx, time.Second), r.Whole(ctx, w)) })
	}); err != nil {
		return err
	}
	return errors.Join(add("new-1"), add("new-2"))
}
