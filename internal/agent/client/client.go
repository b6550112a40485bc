// Package client is the agent's narrow view of the API server. A full clientset would double the agent's memory.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"curfew.dev/curfew/internal/claims"
	"curfew.dev/curfew/internal/gate"
	"curfew.dev/curfew/internal/kube"
	"curfew.dev/curfew/internal/pausewatch"
	"curfew.dev/curfew/internal/serverclock"
	"curfew.dev/curfew/internal/version"
	"curfew.dev/curfew/lifecycle/api"
	"curfew.dev/curfew/lifecycle/drain"
)

// Patience is the time-out of a request. The API server gives a write 34 seconds, most of which its
// webhooks may use, and what gets through for kubectl has to get through for the agent.
const Patience = 40 * time.Second

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(corev1.SchemeGroupVersion,
		&corev1.Node{}, &corev1.NodeList{}, &corev1.Pod{}, &corev1.PodList{}, &corev1.Event{},
		&corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{}, &corev1.ServiceList{})
	s.AddKnownTypes(policyv1.SchemeGroupVersion,
		&policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}, &policyv1.Eviction{})
	metav1.AddToGroupVersion(s, corev1.SchemeGroupVersion)
	metav1.AddToGroupVersion(s, policyv1.SchemeGroupVersion)
	if err := api.AddToScheme(s); err != nil {
		panic(err)
	}
	return s
}()

// Client makes every request that an agent makes.
type Client struct {
	core, policy, curfew *rest.RESTClient
	clock                serverclock.Clock
}

// New returns a client whose writes all pass the gate.
func New(config *rest.Config, check gate.Check) (*Client, error) {
	c := &Client{}
	config = rest.CopyConfig(config)
	config.UserAgent = "curfew-agent/" + version.Version
	// The API server's own fairness paces a drain; a limit here would only delay a force.
	config.QPS = -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.Wrap(c.clock.Wrap)
	config.Wrap(check.Wrap)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	group := func(path string, gv schema.GroupVersion, accept string) *rest.RESTClient {
		config.APIPath, config.GroupVersion = path, &gv
		config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, accept
		client, groupErr := rest.RESTClientForConfigAndClient(config, httpClient)
		err = errors.Join(err, groupErr)
		return client
	}
	const protobuf = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c.core = group("/api", corev1.SchemeGroupVersion, protobuf)
	c.policy = group("/apis", policyv1.SchemeGroupVersion, protobuf)
	c.curfew = group("/apis", api.GroupVersion, runtime.ContentTypeJSON)
	return c, err
}

// Node lists and watches one Node.
func (c *Client) Node(name string) cache.ListerWatcherWithContext {
	return source(c.core, "nodes", "", fields.OneTermEqualSelector("metadata.name", name))
}

// CordonedNodes lists and watches the Nodes that are unschedulable.
func (c *Client) CordonedNodes() cache.ListerWatcherWithContext {
	return narrowed(source(c.core, "nodes", "", fields.OneTermEqualSelector("spec.unschedulable", "true")), "")
}

// HasLoadBalancer reports whether any Service is of that type.
func (c *Client) HasLoadBalancer(ctx context.Context) (bool, error) {
	list := &corev1.ServiceList{}
	err := c.core.Get().Resource("services").Param("fieldSelector", "spec.type="+string(corev1.ServiceTypeLoadBalancer)).
		Param("limit", "1").MaxRetries(0).Do(ctx).Into(list)
	return len(list.Items) > 0 || list.Continue != "", err
}

// Pods lists and watches the pods of one node.
func (c *Client) Pods(node string) cache.ListerWatcherWithContext {
	return source(c.core, "pods", "", fields.OneTermEqualSelector("spec.nodeName", node))
}

// CountPods returns how many pods a namespace has. It reads only one of them.
func (c *Client) CountPods(ctx context.Context, namespace string) (int, error) {
	list := &corev1.PodList{}
	err := c.core.Get().Namespace(namespace).Resource("pods").Param("limit", "1").MaxRetries(0).Do(ctx).Into(list)
	others := cmp.Or(list.RemainingItemCount, new(int64))
	return len(list.Items) + int(*others), err
}

// Budgets lists and watches the PodDisruptionBudgets of one namespace.
func (c *Client) Budgets(namespace string) cache.ListerWatcherWithContext {
	return source(c.policy, "poddisruptionbudgets", namespace, fields.Everything())
}

// Policies lists and watches the CurfewPolicies.
func (c *Client) Policies() cache.ListerWatcherWithContext {
	return source(c.curfew, api.Policies, "", fields.Everything())
}

// Pauses lists and watches the CurfewPauses, unless their CRD is being deleted.
func (c *Client) Pauses() cache.ListerWatcherWithContext {
	return pausewatch.Source(source(c.curfew, api.Pauses, "", fields.Everything()), c.curfew)
}

// PatchNode applies a JSON merge patch and returns the Node as it then is.
func (c *Client) PatchNode(ctx context.Context, name string, patch []byte) (*corev1.Node, error) {
	node := &corev1.Node{}
	request := c.core.Patch(types.MergePatchType).Resource("nodes").Name(name)
	return node, request.Body(patch).MaxRetries(0).Do(ctx).Into(node)
}

// Evict pins the pod's UID, so a namesake created since is left alone.
func (c *Client) Evict(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	return send(ctx, podRequest(c.core.Post(), pod).SubResource("eviction"), eviction(pod, grace))
}

// TryEviction is a dry run of Evict.
func (c *Client) TryEviction(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	// Some webhooks look for the option in the request, and some in the Eviction.
	body := eviction(pod, grace)
	body.DeleteOptions.DryRun = []string{metav1.DryRunAll}
	return send(ctx, podRequest(c.core.Post(), pod).SubResource("eviction").Param("dryRun", metav1.DryRunAll), body)
}

func eviction(pod drain.Pod, grace time.Duration) policyv1.Eviction {
	return policyv1.Eviction{
		TypeMeta: metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, Labels: map[string]string{api.LabelBy: api.ByAgent},
		},
		DeleteOptions: deleteOptions(pod, grace),
	}
}

// Delete pins the pod's UID. It names the default propagation policy, by which the admission policy
// curfew-agent-pod-deletes tells it from an older agent, whose evictions are refused.
func (c *Client) Delete(ctx context.Context, pod drain.Pod, grace time.Duration) error {
	options := deleteOptions(pod, grace)
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	return send(ctx, podRequest(c.core.Delete(), pod), options)
}

type disruptionPatch struct {
	Metadata kube.Meta `json:"metadata"`
	Status   struct {
		Conditions []corev1.PodCondition `json:"conditions"`
	} `json:"status"`
}

// MarkDisrupted sets the condition that an eviction sets and a plain delete does not. By it a
// Job's failure policy tells a disruption from a failure.
func (c *Client) MarkDisrupted(ctx context.Context, pod drain.Pod, message string) error {
	patch := disruptionPatch{Metadata: kube.Meta{UID: pod.UID}}
	patch.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue,
		Reason: "DeletionByCurfew", Message: message, LastTransitionTime: metav1.Now(),
	}}
	return send(ctx, podRequest(c.core.Patch(types.StrategicMergePatchType), pod).SubResource("status"), patch)
}

// Volume is claims.Bound.
func (c *Client) Volume(
	ctx context.Context, namespace, name string,
) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, error) {
	return claims.Bound(ctx, c.core, namespace, name)
}

// LacksRight tells RBAC's refusal of a verb from any other 403, which only its wording does.
func LacksRight(err error, verb string) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "+verb+" resource ")
}

// CreateEvent stores an Event.
func (c *Client) CreateEvent(ctx context.Context, event *corev1.Event) error {
	return send(gate.Harmless(ctx), c.core.Post().Namespace(event.Namespace).Resource("events"), event)
}

func podRequest(r *rest.Request, pod drain.Pod) *rest.Request {
	return r.Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
}

func deleteOptions(pod drain.Pod, grace time.Duration) *metav1.DeleteOptions {
	return &metav1.DeleteOptions{
		TypeMeta:           metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:      metav1.NewUIDPreconditions(pod.UID),
		GracePeriodSeconds: new(int64(grace / time.Second)),
	}
}

func send[T policyv1.Eviction | *metav1.DeleteOptions | disruptionPatch | *corev1.Event](
	ctx context.Context, r *rest.Request, body T,
) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return r.Body(text).MaxRetries(0).Do(ctx).Error()
}

// Skew is how far this machine's clock is ahead of the API server's.
func (c *Client) Skew(now time.Time) time.Duration { return c.clock.Skew(now) }

// ReadClock takes a new reading, with the cheapest request there is. One that fails leaves the last.
func (c *Client) ReadClock(ctx context.Context) {
	c.core.Get().AbsPath("/version").MaxRetries(0).Do(ctx)
}

// smallPage keeps a thousand pods, or nodes, from being decoded all at once.
const smallPage = 50

// Siblings lists and watches the pods of a namespace that a label selector picks, on any node.
func (c *Client) Siblings(namespace, selector string) cache.ListerWatcherWithContext {
	return narrowed(source(c.core, "pods", namespace, fields.Everything()), selector)
}

// EditPod applies a strategic merge patch and returns the pod as it then is.
func (c *Client) EditPod(ctx context.Context, pod *drain.Pod, patch []byte) (*corev1.Pod, error) {
	edited := &corev1.Pod{}
	request := podRequest(c.core.Patch(types.StrategicMergePatchType), *pod)
	return edited, request.Body(patch).MaxRetries(0).Do(ctx).Into(edited)
}
