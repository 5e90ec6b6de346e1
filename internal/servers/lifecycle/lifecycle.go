// Package lifecycle is what every kind of server needs in order to start and
// stop: waiting until something is ready, work in the background, and undoing
// a start that may have failed halfway.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// DialTimeout bounds connecting to a server, or one short exchange with it.
	DialTimeout = 5 * time.Second
	// StartTimeout allows for an official database image, which first installs itself.
	StartTimeout = 2 * time.Minute
	// CloseTimeout bounds stopping a server.
	CloseTimeout = 10 * time.Second
)

type permanentError struct{ error }

// Permanent marks an error that trying again cannot cure.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether an error was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }

// Retry calls try until it succeeds, fails permanently, or the timeout has
// passed. It returns the last error.
func Retry(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	const attemptTimeout, minPause, maxPause = 2 * time.Second, 2 * time.Millisecond, 50 * time.Millisecond
	began := time.Now()
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := try(attempt)
		cancel()
		if err == nil || IsPermanent(err) {
			return err
		}
		waited := time.Since(began)
		if waited > timeout {
			return fmt.Errorf("after %s: %w", timeout, err)
		}
		// The pause grows with the wait, so a quick start is noticed quickly.
		if !Sleep(ctx, min(minPause+waited/20, maxPause)) {
			return ctx.Err()
		}
	}
}

// Sleep waits for d or the end of ctx, and reports whether ctx is still going.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Cleanup undoes a start, whole or partial, in reverse order.
type Cleanup []func() error

// Add adds a step that runs before all those added so far.
func (c *Cleanup) Add(undo func() error) { *c = append(*c, undo) }

// AddWithTimeout adds a step that needs a context. It gets a new one, because
// the run's own has usually ended by then.
func (c *Cleanup) AddWithTimeout(timeout time.Duration, undo func(context.Context) error) {
	c.Add(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return undo(ctx)
	})
}

// Go runs work in the background. It adds a step that ends work's context and waits for it to return.
func (c *Cleanup) Go(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	c.Add(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// Every is Go for work that is repeated, with a pause before each round.
func (c *Cleanup) Every(pause time.Duration, work func(context.Context)) {
	c.Go(func(ctx context.Context) {
		for Sleep(ctx, pause) {
			work(ctx)
		}
	})
}

// Run runs every step, even after one has failed. A second call does nothing.
func (c *Cleanup) Run() error {
	var errs []error
	for _, undo := range slices.Backward(*c) {
		errs = append(errs, undo())
	}
	*c = nil
	return errors.Join(errs...)
}
