package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// A Proxy stands between a client and the API server, records its requests and breaks them on demand.
// It passes the client's credentials and watches through, so give each program its own.
type Proxy struct {
	// Kubeconfig is the path of a kubeconfig that leads through the proxy.
	Kubeconfig string

	upstream  *url.URL
	transport http.RoundTripper
	network   *network
	server    *http.Server

	mu       sync.Mutex
	hook     func(Request) Fault
	requests []Request
}

// A Request is what a client sent.
type Request struct {
	Time                                   time.Time
	Verb                                   string // get, list, watch, create, update, patch, delete
	Resource, Subresource, Namespace, Name string // empty for a path like /version
	URL                                    url.URL
	Body                                   []byte
}

// Decode reads the body, JSON or protobuf, into a built-in type such as policyv1.Eviction or metav1.DeleteOptions.
func (r Request) Decode(into runtime.Object) error {
	if bytes.HasPrefix(r.Body, []byte("{")) {
		return json.Unmarshal(r.Body, into)
	}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, into)
	return err
}

// A Fault is what the proxy does to one request. The zero value passes it on.
type Fault struct {
	Delay     time.Duration // before anything else
	Hang      bool          // never answer; the request ends when the client gives up
	Refuse    int           // answer with this status code, without asking the API server
	LoseReply bool          // let the API server act, then break the request off
	// Silent accepts a watch, and then delivers no event and never ends it. It does nothing to other requests, nor to a
	// watch that stands in for a list.
	Silent    bool
	Meanwhile func()        // runs after the API server has acted, and before the client hears of it
	ClockSkew time.Duration // add this to the reply's Date header; negative makes the client's clock look fast
}

// NewProxy starts a proxy for the user of kubeconfig, which is c.Kubeconfig or comes from KubeconfigFor.
// It ends with Close or with the cluster.
func (c *Cluster) NewProxy(kubeconfig string) (*Proxy, error) {
	config, err := RESTConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	p := &Proxy{}
	if p.upstream, err = url.Parse(config.Host); err != nil {
		return nil, err
	}
	if p.transport, err = rest.TransportFor(rest.AnonymousClientConfig(config)); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.network = newNetwork(listener)
	p.server = &http.Server{Handler: http.HandlerFunc(p.serve), ErrorLog: quiet, ReadHeaderTimeout: Patience}
	// With TLS, because client-go sends no token without it.
	go func() { _ = p.server.ServeTLS(p.network, c.plane.certFile, c.plane.keyFile) }()
	c.onStop(p.Close)
	p.Kubeconfig, err = c.writeKubeconfig("https://"+listener.Addr().String(), config.BearerToken)
	return p, err
}

var quiet = log.New(io.Discard, "", 0)

// SetHook has hook choose the fault of each later request; nil passes all. Requests call it concurrently, before they
// are passed on, so it may also block one, or change the cluster behind its back.
func (p *Proxy) SetHook(hook func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Requests returns every request so far, in order of arrival, whatever became of it.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Cut closes every connection, watches included, and each new one, until Restore.
func (p *Proxy) Cut() { p.network.set(cut) }

// Stall lets no byte pass but closes nothing, like a network that drops packets, until Restore.
func (p *Proxy) Stall() { p.network.set(stalled) }

// Restore undoes Cut and Stall.
func (p *Proxy) Restore() { p.network.set(open) }

// Close ends the proxy.
func (p *Proxy) Close() {
	p.Cut()
	_ = p.server.Close()
}

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	info, _ := requestInfo.NewRequestInfo(r) // fills in what it can, and the API server refuses the rest
	seen := Request{
		Time: time.Now(), Verb: info.Verb, Resource: info.Resource, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name, URL: *r.URL, Body: body,
	}
	p.mu.Lock()
	p.requests = append(p.requests, seen)
	hook := p.hook
	p.mu.Unlock()

	var fault Fault
	if hook != nil {
		fault = hook(seen)
	}
	if fault.Delay > 0 && !sleep(r.Context(), fault.Delay) {
		return
	}
	switch {
	case fault.Hang:
		<-r.Context().Done()
	case fault.Refuse != 0:
		refuse(w, seen, fault)
	default:
		p.forward(w, r, fault)
	}
}

func refuse(w http.ResponseWriter, r Request, fault Fault) {
	status := apierrors.NewGenericServerResponse(fault.Refuse, r.Verb, schema.GroupResource{Resource: r.Resource}, r.Name,
		"refused by the lab's proxy", 0, false).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	skew(w.Header(), fault)
	w.WriteHeader(fault.Refuse)
	_ = json.NewEncoder(w).Encode(status)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, fault Fault) {
	(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.upstream)
			// The server acts in full even if the client dies first. An eviction that is cut off
			// after it has been charged to its budget would keep that closed for two minutes.
			if fault.LoseReply {
				r.Out = r.Out.WithContext(context.WithoutCancel(r.Out.Context()))
			}
		},
		Transport:     p.transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ModifyResponse: func(reply *http.Response) error {
			if fault.Meanwhile != nil {
				fault.Meanwhile()
			}
			if fault.LoseReply {
				return context.Canceled
			}
			if query := r.URL.Query(); fault.Silent && query.Has("watch") && !query.Has("sendInitialEvents") && reply.StatusCode == http.StatusOK {
				reply.Body = silence{reply.Body, r.Context().Done()}
			}
			skew(reply.Header, fault)
			return nil
		},
		// An API server that is down gives no status code, so neither does the proxy.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, r)
}

// silence is a body that says nothing until the client has gone.
type silence struct {
	io.Closer
	gone <-chan struct{}
}

func (s silence) Read([]byte) (int, error) {
	<-s.gone
	return 0, io.EOF
}

func skew(header http.Header, fault Fault) {
	if fault.ClockSkew != 0 {
		header.Set("Date", time.Now().Add(fault.ClockSkew).UTC().Format(http.TimeFormat))
	}
}
