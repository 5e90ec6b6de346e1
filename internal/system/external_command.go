package system

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
)

const (
	// shownLines is how much of a failed program's output is shown.
	shownLines = 10
	// readyPollPeriod is how often a service that is starting is asked whether it is ready.
	readyPollPeriod = 25 * time.Millisecond
	// requestTimeout bounds a connection or a request that is no part of the load.
	requestTimeout = 5 * time.Second
)

func (e *external) resetService(ctx context.Context) error {
	if len(e.resetCommand) == 0 {
		return nil
	}
	if err := e.runToEnd(ctx, e.resetCommand, "start_timeout", e.target.StartTimeout); err != nil {
		return fmt.Errorf("target.reset: %w", err)
	}
	return nil
}

// runToEnd runs a program that must succeed within limit, which is the value of the named setting.
func (e *external) runToEnd(ctx context.Context, argv []string, setting string, limit time.Duration) error {
	child, err := servers.Spawn(argv, e.env, e.scenario.Document.Dir)
	if err != nil {
		return err
	}
	defer child.Stop()
	select {
	case <-child.Exited():
		err = child.Err()
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(limit):
		err = fmt.Errorf("not done within %s, %v", setting, limit)
	}
	if err != nil {
		return fmt.Errorf("%w; its last output: %q", err, e.run.Output.LastLines(child.Tail(), shownLines))
	}
	return nil
}

// startService runs the command, if there is one, and waits until the service is ready.
func (e *external) startService(ctx context.Context) error {
	if len(e.command) > 0 {
		if err := e.spawn(ctx); err != nil {
			return err
		}
	} else if e.readyURL == "" {
		return e.dial(ctx) // nothing is starting, so there is nothing to wait for
	}
	timeout := e.target.StartTimeout
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		notReady := e.checkReady(waiting)
		died := e.checkAlive()
		if notReady == nil || died != nil {
			return died
		}
		if !sleep(waiting, readyPollPeriod) {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service was not ready within start_timeout, %v: %w", timeout, notReady))
		}
	}
}

func (e *external) spawn(ctx context.Context) error {
	if e.dial(ctx) == nil {
		const taken = "something listens at %s before target.command has run, and would be drilled in its place"
		return fmt.Errorf(taken, e.origin.Host)
	}
	dir := e.scenario.Document.Dir
	child, err := servers.Spawn(e.command, e.env, dir)
	if err != nil {
		return fmt.Errorf("target.command: %w", err)
	}
	e.child.Store(child)
	if len(e.stopCommand) == 0 {
		return nil
	}
	e.stopGuard, err = deadman.Arm(e.stopCommand, e.env, dir, e.target.StopTimeout)
	if err != nil {
		return fmt.Errorf("target.stop: %w", err)
	}
	return nil
}

// dial tries the service's port. A URL with none has the port of its scheme.
func (e *external) dial(ctx context.Context) error {
	address := net.JoinHostPort(e.origin.Hostname(), cmp.Or(e.origin.Port(), e.origin.Scheme))
	dialer := net.Dialer{Timeout: requestTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("the service cannot be reached: %w", err)
	}
	return conn.Close()
}

// checkReady asks target.ready, or else tries the service's port.
func (e *external) checkReady(ctx context.Context) error {
	if e.readyURL == "" {
		return e.dial(ctx)
	}
	reply, err := e.get(ctx, e.readyURL)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", reply.Request.URL.Path, reply.Status)
	}
	return nil
}

// get makes one request, on a connection that closes with the reply's body.
func (e *external) get(ctx context.Context, address string) (*http.Response, error) {
	client, err := e.httpClient()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	return client.Do(request)
}

// stopService ends the service, if we started it: by its stop command, then SIGTERM,
// and SIGKILL once stop_timeout is up. No signal to us cuts this short, or what
// the command started elsewhere, such as containers, would be left running.
func (e *external) stopService() {
	e.stopping.Lock()
	defer e.stopping.Unlock()
	child := e.child.Swap(nil)
	if child == nil {
		return
	}
	timeout := e.target.StopTimeout
	deadline := time.Now().Add(timeout)
	if len(e.stopCommand) > 0 {
		if err := e.runToEnd(context.Background(), e.stopCommand, "stop_timeout", timeout); err != nil {
			e.warn(fmt.Errorf("target.stop: %w", err))
		}
		e.stopGuard.Disarm()
	}
	stopped := child.StopWithin(time.Until(deadline))
	if !stopped {
		e.warn(fmt.Errorf("the service did not stop within stop_timeout, %v, and was killed", timeout))
	}
}

// checkAlive reports a command that has ended without being asked to.
func (e *external) checkAlive() error {
	child := e.child.Load()
	if child == nil {
		return nil
	}
	err := checkRunning("target.command", child, e.run.Output)
	if e.child.Load() != child {
		return nil // a restart stopped it just now
	}
	return err
}

// checkRunning reports a child that is no longer running.
func checkRunning(name string, child *servers.Process, output secret.OutputFilter) error {
	select {
	case <-child.Exited():
		said := output.LastLines(child.Tail(), shownLines)
		//nolint:errorlint // the child's error may be nil
		return fmt.Errorf("%s ended by itself (%v); its last output: %q", name, child.Err(), said)
	default:
		return nil
	}
}
