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
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

const (
	// shownLines is how much of a failed program's output is shown.
	shownLines = 10
	// readyPollPeriod is how often a service that is starting is asked whether it is ready.
	readyPollPeriod = 25 * time.Millisecond
	// requestTimeout bounds a connection or a request that is no part of the load.
	requestTimeout = 5 * time.Second
)

func (s *standalone) resetService(ctx context.Context) error {
	if len(s.resetCommand) == 0 {
		return nil
	}
	if err := s.runToEnd(ctx, s.resetCommand, "start_timeout", s.target.StartTimeout); err != nil {
		return fmt.Errorf("target.reset: %w", err)
	}
	return nil
}

// runToEnd runs a program that must succeed within limit, which is the value of the named setting.
func (s *standalone) runToEnd(ctx context.Context, argv []string, setting string, limit time.Duration) error {
	child, err := local.Spawn(argv, s.env, s.target.Dir)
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
		return fmt.Errorf("%w; its last output: %q", err, s.run.Output.LastLines(child.Tail(), shownLines))
	}
	return nil
}

// startService runs the command, if there is one, and waits until the service is ready.
func (s *standalone) startService(ctx context.Context) error {
	if len(s.command) > 0 {
		if err := s.spawn(ctx); err != nil {
			return err
		}
	} else if s.readyURL == "" {
		// Nothing is starting, so the port is tried once. Another driver's URL may not name one.
		if hasPort := s.origin.Port() != "" || checkWebAddress(s.origin.String()) == nil; !hasPort {
			return nil
		}
		return s.dial(ctx)
	}
	timeout := s.target.StartTimeout
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		notReady := s.checkReady(waiting)
		died := s.checkAlive()
		if notReady == nil || died != nil {
			return died
		}
		if !lifecycle.Sleep(waiting, readyPollPeriod) {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service was not ready within start_timeout, %v: %w", timeout, notReady))
		}
	}
}

func (s *standalone) spawn(ctx context.Context) error {
	if s.dial(ctx) == nil {
		const taken = "something listens at %s before target.command has run, and would be drilled in its place"
		return fmt.Errorf(taken, s.origin.Host)
	}
	dir := s.target.Dir
	child, err := local.Spawn(s.command, s.env, dir)
	if err != nil {
		return fmt.Errorf("target.command: %w", err)
	}
	s.child.Store(child)
	if len(s.stopCommand) == 0 {
		return nil
	}
	s.stopGuard, err = deadman.Arm(s.stopCommand, s.env, dir, s.target.StopTimeout)
	if err != nil {
		return fmt.Errorf("target.stop: %w", err)
	}
	return nil
}

// dial tries the service's port. A URL with none has the port of its scheme.
func (s *standalone) dial(ctx context.Context) error {
	address := net.JoinHostPort(s.origin.Hostname(), cmp.Or(s.origin.Port(), s.origin.Scheme))
	dialer := net.Dialer{Timeout: requestTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("the service cannot be reached: %w", err)
	}
	return conn.Close()
}

// checkReady asks target.ready, or else tries the service's port.
func (s *standalone) checkReady(ctx context.Context) error {
	if s.readyURL == "" {
		return s.dial(ctx)
	}
	reply, err := s.get(ctx, s.readyURL)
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
func (s *standalone) get(ctx context.Context, address string) (*http.Response, error) {
	client, err := s.httpClient()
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
func (s *standalone) stopService() {
	s.stopping.Lock()
	defer s.stopping.Unlock()
	child := s.child.Swap(nil)
	if child == nil {
		return
	}
	timeout := s.target.StopTimeout
	deadline := time.Now().Add(timeout)
	if len(s.stopCommand) > 0 {
		if err := s.runToEnd(context.Background(), s.stopCommand, "stop_timeout", timeout); err != nil {
			s.warn(fmt.Errorf("target.stop: %w", err))
		}
		s.stopGuard.Disarm()
	}
	stopped := child.StopWithin(time.Until(deadline))
	if !stopped {
		s.warn(fmt.Errorf("the service did not stop within stop_timeout, %v, and was killed", timeout))
	}
}

// checkAlive reports a command that has ended without being asked to.
func (s *standalone) checkAlive() error {
	child := s.child.Load()
	if child == nil {
		return nil
	}
	err := checkRunning("target.command", child, s.run.Output)
	if s.child.Load() != child {
		return nil // a restart stopped it just now
	}
	return err
}

// checkRunning reports a child that is no longer running.
func checkRunning(name string, child *local.Process, output secret.OutputFilter) error {
	if !machine.HasExited(child) {
		return nil
	}
	said := output.LastLines(child.Tail(), shownLines)
	if err := child.Err(); err != nil {
		return fmt.Errorf("%s ended by itself (%s); its last output: %q", name, err.Error(), said)
	}
	return fmt.Errorf("%s ended by itself (exit status 0), and must stay in the foreground; its last output: %q",
		name, said)
}
