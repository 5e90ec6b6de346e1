package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
)

const (
	// startLimit allows for an official database image, which first installs itself.
	startLimit = 2 * time.Minute
	// localStartLimit is for a server that has nothing to install.
	localStartLimit = 30 * time.Second
)

// A server is one real Redis or database process, across its restarts.
type server struct {
	name     string // also that of its folder
	port     int
	machine  machine
	argv     []string
	ping     func(context.Context) error
	limit    time.Duration // on the wait for ping to succeed
	lastLook func()        // if set, called just before a kill or freeze

	mu     sync.Mutex
	child  child // nil while killed
	frozen bool
	died   error // the first death that nobody asked for
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// freePorts returns n different ports, each free together with the one 10,000
// above it, where a cluster node talks to its peers.
func freePorts(n int) ([]int, error) {
	var ports []int
	for range 100 {
		listener, err := chaos.ListenFree()
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		port := listener.Addr().(*net.TCPAddr).Port
		if bus, err := net.Listen("tcp", loopback(port+10000)); err == nil {
			bus.Close()
			if ports = append(ports, port); len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, errors.New("no free port was found")
}

// Start launches the server and waits until it answers.
func (s *server) Start(ctx context.Context) error {
	c, err := s.machine.launch(ctx, s.name, s.argv)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.child, s.frozen = c, false
	s.mu.Unlock()

	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-c.Exited():
			cancel()
		case <-waiting.Done():
		}
	}()
	err = await(waiting, s.limit, s.ping)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if exited(c) {
		err = errors.New("it exited")
	}
	if err != nil {
		return fmt.Errorf("starting the %s server: %w; its last output:\n%s", s.name, err, c.Output())
	}
	return nil
}

// Kill ends the server.
func (s *server) Kill(ctx context.Context) error {
	if s.lastLook != nil && s.running() {
		s.lastLook()
	}
	return s.stop(ctx)
}

func (s *server) stop(ctx context.Context) error {
	_ = s.err() // notes an earlier death before the kill hides it
	s.mu.Lock()
	c := s.child
	s.child = nil
	s.mu.Unlock()
	if c == nil {
		return nil
	}
	return c.signal(ctx, syscall.SIGKILL)
}

// Freeze stops the server, or lets it go on.
func (s *server) Freeze(ctx context.Context, frozen bool) error {
	if frozen && s.lastLook != nil && s.running() {
		s.lastLook()
	}
	s.mu.Lock()
	c := s.child
	s.frozen = frozen
	s.mu.Unlock()
	switch {
	case c == nil:
		return fmt.Errorf("the %s server is not running", s.name)
	case frozen:
		return c.signal(ctx, syscall.SIGSTOP)
	}
	return c.signal(ctx, syscall.SIGCONT)
}

// running reports that no fault has killed or frozen the server.
func (s *server) running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child != nil && !s.frozen
}

func (s *server) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.died == nil && s.child != nil && exited(s.child) {
		// The lines before these are those of its start, and would fill the report.
		s.died = fmt.Errorf("the %s server died, and no fault asked for that; its last output: %q", s.name, lastLines(s.child.Output(), 2))
	}
	return s.died
}

func (s *server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	return s.stop(ctx)
}

func exited(c child) bool {
	select {
	case <-c.Exited():
		return true
	default:
		return false
	}
}

// A permanentError is one that trying again cannot cure.
type permanentError struct{ error }

// await tries again and again until try succeeds, and else returns its last error.
func await(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	began := time.Now()
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := try(attempt)
		cancel()
		if err == nil || errors.As(err, new(permanentError)) {
			return err
		}
		if time.Since(began) > limit {
			return fmt.Errorf("after %s: %w", limit, err)
		}
		select {
		case <-time.After(min(2*time.Millisecond+time.Since(began)/20, 50*time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

const closeLimit = 10 * time.Second

// A cleanup undoes a start, whole or partial, last thing first.
type cleanup []func() error

func (c *cleanup) add(undo func() error) { *c = append(*c, undo) }

func (c *cleanup) run() error {
	var errs []error
	for len(*c) > 0 {
		last := len(*c) - 1
		errs = append(errs, (*c)[last]())
		*c = (*c)[:last]
	}
	return errors.Join(errs...)
}
