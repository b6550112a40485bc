// Command scale retires a small and a large fleet whose nodes all expire together, and compares what they cost.
// A third fleet is packed with pods, to measure what the recovery of workloads costs, and a fourth what surge does.
// The API server and the coordinator are the real programs. The agents are the real loop, all in this
// process, each with its own token, connection and watches.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"curfew.dev/curfew/bench/internal/figures"
	"curfew.dev/curfew/bench/internal/rig"
	"curfew.dev/curfew/test/lab"
)

// The figures of a run.
const (
	retireSeconds    = "seconds until all nodes are gone"
	coordinatorCPU   = "coordinator: CPU seconds to retire them"
	coordinatorPeak  = "coordinator: MiB at the peak"
	coordinatorRest  = "coordinator: MiB at rest"
	coordinatorPlans = "coordinator: plans made to retire them"
	idlePlans        = "coordinator: plans caused by kubelet status updates"
	requests         = "API requests to retire them"
	traffic          = "API traffic to retire them, MiB"
	nodeWrites       = "writes a node besides pods and Events, mean"
	mostNodeWrites   = "writes to one Node, most"
	mostTurns        = "turns open at once"
	poolSize         = "CurfewPool, KiB"
	fullPoolSize     = "CurfewPool if each turn displaced 110 workloads, KiB"
	statusCPU        = "status: CPU seconds"
	planCPU          = "plan: CPU seconds"
	restartSeconds   = "restart: seconds until the API server is ready"
	returnSeconds    = "restart: seconds from then until all agents are in sync"
	returnRequests   = "restart: requests an agent that reach the API server"
	busiestSecond    = "restart: busiest second, as % of the requests needed"
	triedBySecond    = "restart: requests tried, by second"
	answeredBySecond = "restart: requests answered, by second"
)

func main() {
	small := flag.Int("small", 500, "nodes in the small fleet")
	large := flag.Int("large", 5000, "nodes in the large fleet")
	pods := flag.Int("pods", 1, "pods on each node of those two")
	packed := flag.Int("packed", 1000, "nodes in the fleet with 30 pods on each, or 0 for none")
	surging := flag.Int("surging", 1000, "nodes in a fleet like that under surge, or 0 for none")
	namespaces := flag.Int("namespaces", workloadGroups, "namespaces that the pods of each fleet are spread over")
	onlyPacked := flag.Bool("only-packed", false, "leave out the small and the large fleet")
	rounds := flag.Int("rounds", 1, "runs of each fleet")
	out := flag.String("o", "", "save the samples in this file")
	strict := flag.Bool("strict", false, "fail if a target is missed")
	flag.Parse()
	rig.Main("bench/scale", time.Duration(max(*rounds, 1))*2*time.Hour, func(ctx context.Context) error {
		if *small < 10 || *large <= *small || *large > 10000 || *pods < 1 || *pods > fullNode || *rounds < 1 {
			return errors.New("need 10 <= -small < -large <= 10000, from 1 to 110 -pods, and at least 1 of -rounds")
		}
		if slices.ContainsFunc([]int{*packed, *surging}, func(size int) bool { return size != 0 && (size < 10 || size > 2000) }) {
			return errors.New("need a -packed and a -surging of 0, or from 10 to 2000")
		}
		if *namespaces < 1 || *namespaces > workloadGroups {
			return fmt.Errorf("need from 1 to %d -namespaces", workloadGroups)
		}
		if err := useCurrentEtcd(ctx); err != nil {
			return err
		}
		sheet := figures.New()
		if !*onlyPacked {
			for _, size := range slices.Repeat([]int{*small, *large}, *rounds) {
				f := newFleet(sheet, strconv.Itoa(size), size, *namespaces)
				if err := f.run(ctx, f.retirementSteps(*pods)); err != nil {
					return err
				}
			}
			report(sheet, *small, *large)
		}
		if *packed > 0 {
			for range *rounds {
				f := newFleet(sheet, packedName(*packed), *packed, *namespaces)
				if err := f.run(ctx, f.packedSteps()); err != nil {
					return err
				}
			}
			reportPacked(sheet, *packed)
		}
		if *surging > 0 {
			for range *rounds {
				f := newFleet(sheet, surgingName(*surging), *surging, *namespaces)
				if err := f.run(ctx, f.surgingSteps()); err != nil {
					return err
				}
			}
			reportSurging(sheet, *surging)
		}
		return sheet.Finish(*out, *strict)
	})
}

// useCurrentEtcd builds the etcd that Kubernetes 1.34 ships with, unless KUBEBUILDER_ASSETS names the programs to use.
// The lab's usual 3.4.16 cannot report a watch's progress, so each list of one node's pods would read every pod.
func useCurrentEtcd(ctx context.Context) error {
	if os.Getenv("KUBEBUILDER_ASSETS") != "" {
		return nil
	}
	dir := filepath.Join(lab.Root(), "bin", "lab-etcd")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "etcd"), "go.etcd.io/etcd/server/v3")
	cmd.Dir = filepath.Join(lab.Root(), "tools", "kube")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build etcd: %w\n%s", err, out)
	}
	return os.Setenv("KUBEBUILDER_ASSETS", dir)
}

func key(fleet, figure string) string { return fleet + "/" + figure }

func report(sheet *figures.Sheet, small, large int) {
	all := func(size int, figure string) figures.Samples { return sheet.Samples[key(strconv.Itoa(size), figure)] }
	growth := func(figure string) float64 { return all(large, figure).Median() / all(small, figure).Median() }
	fmt.Printf("\n  %-58s %-24d %-26d %s\n", "nodes", small, large, "ratio")
	for _, figure := range []string{
		retireSeconds, coordinatorCPU, coordinatorPlans, coordinatorRest, coordinatorPeak, requests, traffic, nodeWrites, mostNodeWrites,
		mostTurns, poolSize, fullPoolSize, statusCPU, planCPU, restartSeconds, returnSeconds, returnRequests, busiestSecond,
	} {
		fmt.Printf("  %-58s %-24s %-26s %s\n", figure, all(small, figure), all(large, figure), figures.Format(growth(figure)))
	}

	fmt.Println()
	times := float64(large) / float64(small)
	for _, figure := range []string{coordinatorCPU, coordinatorPeak, requests, traffic} {
		sheet.AtMost(figure+", ratio", growth(figure), 1.2*times)
	}
	for _, figure := range []string{statusCPU, planCPU} {
		sheet.AtMost(figure+", ratio", growth(figure), times*math.Log(float64(large))/math.Log(float64(small)))
	}
	const etcdLimitKiB = 1536
	for _, target := range []struct {
		figure string
		limit  float64
	}{{coordinatorPeak, 200}, {fullPoolSize, etcdLimitKiB / 2}, {idlePlans, 0}, {nodeWrites, 15}, {mostNodeWrites, 15}, {busiestSecond, 20}} {
		sheet.AtMost(target.figure+", worst run", max(all(small, target.figure).Max(), all(large, target.figure).Max()), target.limit)
	}
}
