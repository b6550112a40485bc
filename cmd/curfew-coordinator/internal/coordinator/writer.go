package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"curfew.dev/curfew/internal/gate"
	"curfew.dev/curfew/lifecycle"
)

const (
	// concurrency bounds the requests of one batch.
	concurrency    = 16
	requestTimeout = 10 * time.Second
	// batchTime is how long a batch starts new writes. What is left waits for a fresher plan.
	batchTime = 3 * time.Second

	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// errStale says that the plan was made on a view that has been overtaken.
var errStale = errors.New("the view is out of date")

// target names what a write is for.
type target struct{ action, name string }

type write struct {
	target
	send func(context.Context) error
}

type failure struct {
	err   error
	delay time.Duration
	retry time.Time
}

// writer sends a plan's writes. It queues nothing: the next plan is the retry, and the writer only paces it.
type writer struct {
	log      *slog.Logger
	failures map[target]failure
	// said holds each kind of fault that has been logged and still lasts.
	said map[string]bool
}

// send sends the writes, the first ones first, and returns when to plan again for those that are left.
func (w *writer) send(ctx context.Context, writes []write) time.Time {
	start := time.Now()
	results, sent := make([]error, len(writes)), make([]bool, len(writes))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, wr := range writes {
		if start.Before(w.failures[wr.target].retry) || time.Since(start) > batchTime {
			continue
		}
		sent[i] = true
		group.Go(func() error {
			results[i] = wr.send(ctx)
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return time.Time{}
	}

	var again time.Time
	now, failures, said := time.Now(), map[target]failure{}, map[string]bool{}
	for i, wr := range writes {
		f := w.failures[wr.target]
		if sent[i] {
			delay := min(max(2*f.delay, firstRetry), lastRetry)
			f = failure{err: results[i], delay: delay, retry: now.Add(delay)}
		}
		if f.err == nil {
			again = now
			continue
		}
		failures[wr.target], again = f, lifecycle.Sooner(again, f.retry)
		if kind := wr.action + string(apierrors.ReasonForError(f.err)); !lostRace(f.err) {
			if !w.said[kind] && !said[kind] {
				w.log.Error("cannot "+wr.action+"; trying on", "name", wr.name, "error", f.err.Error())
			}
			said[kind] = true
		}
	}
	w.failures, w.said = failures, said
	return again
}

// fault returns why a write failed when it was last sent, unless it merely lost a race.
func (w *writer) fault(t target) error {
	if err := w.failures[t].err; !lostRace(err) {
		return err
	}
	return nil
}

// lostRace reports whether a watch is about to show why a write failed.
func lostRace(err error) bool {
	return errors.Is(err, errStale) || errors.Is(err, errDeposed) || errors.Is(err, gate.ErrClosed) ||
		apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
}
