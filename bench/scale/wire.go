package main

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// wire counts what the agents send and receive. It sees the requests that a dead API server cannot log.
type wire struct {
	bytes atomic.Int64

	mu    sync.Mutex
	since time.Time
	// tried and answered count requests by the second after since in which they were sent and had a good reply.
	tried, answered map[int]float64
	reached         float64
	// outcomes counts them by their reply's status, or by the end of their error.
	outcomes map[string]int
}

// tap also gives the client a connection of its own: client-go shares none between configurations with a Dial.
func (w *wire) tap(config *rest.Config) {
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return countedConn{conn, &w.bytes}, nil
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countedTransport{next, w} })
}

// record starts the counts of requests afresh.
func (w *wire) record() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since, w.tried, w.answered, w.reached = time.Now(), map[int]float64{}, map[int]float64{}, 0
	w.outcomes = map[string]int{}
}

func (w *wire) count(update func(second int)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.since.IsZero() {
		update(int(time.Since(w.since) / time.Second))
	}
}

type countedTransport struct {
	next http.RoundTripper
	wire *wire
}

func (t countedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.wire.count(func(second int) { t.wire.tried[second]++ })
	resp, err := t.next.RoundTrip(req)
	t.wire.count(func(second int) {
		if err != nil {
			t.wire.outcomes[strings.TrimSpace(err.Error()[strings.LastIndex(err.Error(), ":")+1:])]++
			return
		}
		t.wire.outcomes[resp.Status]++
		if t.wire.reached++; resp.StatusCode == http.StatusOK {
			t.wire.answered[second]++
		}
	})
	return resp, err
}

type countedConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes.Add(int64(n))
	return n, err
}
