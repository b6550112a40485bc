package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"curfew.dev/curfew/internal/gate"
	"curfew.dev/curfew/internal/provisioner"
	"curfew.dev/curfew/lifecycle"
)

const (
	actionRemove = "remove a node"
	// troublePatience keeps a watch that reconnects, or a Node that outlives its machine by a moment, from being reported.
	troublePatience = 5 * time.Second
)

// removal is how the removal of one node is going.
type removal struct {
	// deleted is set once the delete is accepted. No reply shows that, and a plan made before a watch does would repeat it.
	deleted bool
	// troubled is since when the node could not be removed, and told the cause that its Event gave.
	troubled time.Time
	told     string
}

// handle reaches the object behind a node.
type handle struct {
	objects         dynamic.ResourceInterface
	kind, name, uid string
	// seen passes a reply on to the object's mirror.
	seen func(*unstructured.Unstructured)
}

func (p *pass) handleOf(m machine) (handle, bool) {
	switch {
	case m.claim != nil:
		return handle{p.client.dynamic.Resource(provisioner.NodeClaims), "NodeClaim", m.claim.Name, m.claim.UID, p.watches.claims.objects.Wrote}, true
	case m.machine != nil:
		objects := p.client.machines().Resource(m.machine.Resource).Namespace(m.machine.Namespace)
		return handle{objects, "Machine", m.machine.Name, m.machine.UID, p.watches.machines.objects.Wrote}, true
	}
	return handle{}, false
}

// remove deletes the machine behind a drained node, or else the Node.
func (p *pass) remove(ctx context.Context, n *node, m machine) error {
	// The agent's word may be old: it may have died before a pod was bound here.
	pods, err := p.client.podsOn(ctx, n.Name, current)
	if err != nil {
		return err
	}
	steps, _ := n.Record.Drain.Steps(pods, time.Now())
	if i := slices.IndexFunc(steps, func(s lifecycle.Step) bool { return s.Action != lifecycle.Abandon }); i >= 0 {
		return fmt.Errorf("pod %s is still on it", steps[i].Pod)
	}
	version, err := p.freshVersion(n)
	if err != nil {
		return err
	}

	h, provisioned := p.handleOf(m)
	if !provisioned {
		only := metav1.Preconditions{UID: new(types.UID(n.UID)), ResourceVersion: &version}
		if err := p.client.core.Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{Preconditions: &only}); err != nil {
			return err
		}
		p.warn(ctx, n, "NodeDeleted", "Deleted the Node, which has no NodeClaim or Machine. Its machine may still run.")
		return nil
	}
	if err := h.objects.Delete(ctx, h.name, *metav1.NewPreconditionDeleteOptions(h.uid)); err != nil {
		return fmt.Errorf("delete %s %s: %w", h.kind, h.name, err)
	}
	p.log.Info("machine deleted", "node", n.Name, "kind", h.kind, "name", h.name)
	p.record(ctx, n, corev1.EventTypeNormal, "MachineDeleted", "Deleted "+h.kind+" "+h.name+".")
	return nil
}

// confirmStaying makes sure, before a removal is called off, that no delete got through: its reply
// may have been lost, or gone to an earlier leader, and the watch may not show it yet.
func (p *pass) confirmStaying(ctx context.Context, m machine) error {
	h, provisioned := p.handleOf(m)
	if !provisioned {
		return nil
	}
	obj, err := h.objects.Get(ctx, h.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if h.seen(obj); obj.GetDeletionTimestamp() != nil {
		return errStale
	}
	return nil
}

// followRemovals shows each drained node that should be removed and cannot be, and begins no removal that cannot end.
func (p *pass) followRemovals() {
	removals, stuck := map[string]*removal{}, map[string][]string{}
	for i, n := range p.nodes {
		plan, trouble := &p.fleet.Nodes[i], p.machines[i].trouble
		if !plan.Grant.Removing && !plan.Remove {
			continue
		}
		r := cmp.Or(p.removals[n.UID], &removal{})
		removals[n.UID] = r
		if trouble != "" && !n.OwnGrant().Removing {
			plan.Grant.Removing = false
		}
		if err := p.writer.fault(target{actionRemove, n.Name}); trouble == "" && err != nil {
			trouble = describe(err)
		}
		if trouble == "" || n.Deleting {
			r.troubled, r.told = time.Time{}, ""
			continue
		}
		if r.troubled = lifecycle.Sooner(r.troubled, p.now); !p.reached(r.troubled.Add(troublePatience)) {
			continue
		}
		stuck[n.Record.Policy] = append(stuck[n.Record.Policy], n.Name+" ("+trouble+")")
		if r.told != trouble {
			p.write("report a node that cannot be removed", n.Name, func(ctx context.Context) error {
				p.warn(ctx, n, "RemovalBlocked", "The drained node cannot be removed: "+trouble+".")
				r.told = trouble
				return nil
			})
		}
	}
	p.removals = removals

	for i := range p.fleet.Pools {
		if plan := &p.fleet.Pools[i]; len(stuck[plan.Name]) > 0 && !plan.Stall.Waiting() {
			plan.Stall = lifecycle.Wait{Cause: lifecycle.CauseRemoval, Text: "the removal of " + lifecycle.Summarize(stuck[plan.Name], ", ")}
			plan.Wait = plan.Stall
		}
	}
}

// describe words an error so that it stays the same from one try to the next, which a network's do not.
func describe(err error) string {
	var network interface{ Timeout() bool }
	if apierrors.ReasonForError(err) == "" && errors.As(err, &network) {
		return "the API server does not answer"
	}
	return err.Error()
}

func (p *pass) warn(ctx context.Context, n *node, reason, message string) {
	p.log.Warn(message, "node", n.Name, "reason", reason)
	p.record(ctx, n, corev1.EventTypeWarning, reason, message)
}

// record sends an Event about a node. One that is lost is not sent again: the log has it too.
func (p *pass) record(ctx context.Context, n *node, kind, reason, message string) {
	now := metav1.Now()
	_, err := p.client.core.Events(metav1.NamespaceDefault).Create(gate.Harmless(ctx), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "curfew-coordinator-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: types.UID(n.UID)},
		Type:           kind, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: "curfew-coordinator"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if err != nil {
		p.log.Warn("cannot record an Event", "node", n.Name, "reason", reason, "error", err.Error())
	}
}
