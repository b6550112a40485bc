// Package coordinator is the leader's loop: observe the cluster, plan with package lifecycle, write, report.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"curfew.dev/curfew/cmd/curfew-coordinator/internal/metrics"
	"curfew.dev/curfew/internal/mirror"
	"curfew.dev/curfew/lifecycle"
)

// After a plan the loop rests for a multiple of what the plan cost. Changes that come meanwhile
// share the next plan, so a busy fleet's total cost grows with its size and not with the square of it.
const (
	restFactor   = 20
	shortestRest = 5 * time.Millisecond
	longestRest  = 2 * time.Second
)

// Config describes a coordinator.
type Config struct {
	Cluster *rest.Config
	// Management, if set, is the cluster that holds Cluster API's Machines, and MachineNamespace, if set, their namespace there.
	Management       *rest.Config
	MachineNamespace string
	// Leading is asked as each write is sent.
	Leading func() bool
	Metrics *metrics.Collector
	Log     *slog.Logger
}

// Coordinator hands out turns, removes drained machines and holds provisioners off.
type Coordinator struct {
	config Config
	client *client
	// watches is nil on a standby, so every term of office begins with a fresh list.
	watches atomic.Pointer[watches]
}

// New returns a coordinator. It sends no request.
func New(config Config) (*Coordinator, error) {
	c := &Coordinator{config: config}
	var err error
	c.client, err = newClient(&config, c.mayDisrupt)
	return c, err
}

// Ready returns what a leader is waiting for, or nil.
func (c *Coordinator) Ready() error {
	if w := c.watches.Load(); w != nil {
		if err := w.err(); err != nil {
			return fmt.Errorf("waiting for %w", err)
		}
	}
	return nil
}

// mayDisrupt is the gate's check. It reads the watches, which may know more than the plan did.
func (c *Coordinator) mayDisrupt(name string) error {
	w := c.watches.Load()
	if w == nil {
		return errDeposed
	}
	policies, policiesErr := w.policies.List()
	pauses, pausesErr := w.pauses.List()
	if err := mirror.FirstCause(policiesErr, pausesErr, w.err()); err != nil {
		return fmt.Errorf("waiting for %w", err)
	}
	n, found := w.nodes.Get(name)
	if !found {
		return errors.New("the write is for no known node")
	}
	if hold := rulesOf(policies, pauses).Assess(&n.Node, time.Now()).Hold; hold.Waiting() {
		return fmt.Errorf("node %s waits for %s", name, hold.Text)
	}
	return nil
}

func rulesOf(policies []*policy, pauses []*pause) lifecycle.Rules {
	var r lifecycle.Rules
	for _, p := range policies {
		r.Policies = append(r.Policies, p.Policy)
	}
	for _, p := range pauses {
		r.Pauses = append(r.Pauses, p.Pause)
	}
	return r
}

// term is what a leader remembers from one plan to the next. None of it decides who may be disrupted.
type term struct {
	client  *client
	watches *watches
	writer  *writer
	metrics *metrics.Collector
	log     *slog.Logger

	memories map[string]*poolMemory
	// removals holds, by UID, the nodes that are marked for removal or should be.
	removals map[string]*removal
	// waits holds, for each group of watches, the cause that was logged last.
	waits map[string]string
}

// Lead coordinates until ctx ends.
func (c *Coordinator) Lead(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	t := &term{
		client: c.client, watches: watch(ctx, c.client, c.config.MachineNamespace), writer: &writer{log: c.config.Log},
		metrics: c.config.Metrics, log: c.config.Log, waits: map[string]string{},
	}
	c.watches.Store(t.watches)
	defer t.watches.running.Wait()
	// Without this a panic would wait for the watches for ever, with the lease still held.
	defer cancel()
	defer t.metrics.Forget()
	defer c.watches.Store(nil)

	for ctx.Err() == nil {
		start := time.Now()
		p := &pass{term: t, now: start, wanted: map[target]bool{}}
		if p.observe(ctx) {
			p.plan()
		}
		rested := time.After(min(max(restFactor*time.Since(start), shortestRest), longestRest))
		if p.planned {
			p.wakeAt(t.writer.send(ctx, p.writes))
		}

		var alarm <-chan time.Time
		if !p.wake.IsZero() {
			alarm = time.After(time.Until(p.wake))
		}
		select {
		case <-ctx.Done():
		case <-alarm:
		case <-t.watches.changed:
		}
		select {
		case <-ctx.Done():
		case <-rested:
		}
		// The next plan sees whatever came during the rest.
		select {
		case <-t.watches.changed:
		default:
		}
	}
}
