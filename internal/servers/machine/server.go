package machine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// A Server is one real Redis or database process, across its restarts. It is a chaos.Process.
type Server struct {
	Name    string // also that of its folder
	Machine Machine
	Argv    []string
	// Ping succeeds once the server answers. Start waits StartTimeout for that.
	Ping         func(context.Context) error
	StartTimeout time.Duration
	// BeforeStop, if set, is called just before a running server is killed or frozen.
	BeforeStop func()

	mu     sync.Mutex
	child  Child // nil while killed
	frozen bool
	died   error // the first death that nobody asked for
}

// Start launches the server and waits until it answers.
func (s *Server) Start(ctx context.Context) error {
	child, err := s.Machine.Launch(ctx, s.Name, s.Argv)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.child, s.frozen = child, false
	s.mu.Unlock()

	whileAlive, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-child.Exited():
			cancel()
		case <-whileAlive.Done():
		}
	}()
	err = lifecycle.Retry(whileAlive, s.StartTimeout, s.Ping)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if HasExited(child) {
		err = errors.New("it exited")
	}
	if err != nil {
		return fmt.Errorf("starting the %s server: %w; its last output:\n%s", s.Name, err, child.Output())
	}
	return nil
}

// Kill ends the server for a fault.
func (s *Server) Kill(ctx context.Context) error {
	if s.BeforeStop != nil && s.Running() {
		s.BeforeStop()
	}
	return s.Shutdown(ctx)
}

// Shutdown kills the server without calling BeforeStop.
func (s *Server) Shutdown(ctx context.Context) error {
	_ = s.Err() // records an earlier death before the kill hides it
	s.mu.Lock()
	child := s.child
	s.child = nil
	s.mu.Unlock()
	if child == nil {
		return nil
	}
	return child.Signal(ctx, syscall.SIGKILL)
}

// Freeze suspends the server, or lets it go on.
func (s *Server) Freeze(ctx context.Context, frozen bool) error {
	if frozen && s.BeforeStop != nil && s.Running() {
		s.BeforeStop()
	}
	s.mu.Lock()
	child := s.child
	s.frozen = frozen
	s.mu.Unlock()
	switch {
	case child == nil:
		return fmt.Errorf("the %s server is not running", s.Name)
	case frozen:
		return child.Signal(ctx, syscall.SIGSTOP)
	}
	return child.Signal(ctx, syscall.SIGCONT)
}

// Child returns the server's present process, or nil while it is killed.
func (s *Server) Child() Child {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child
}

// Running reports that no fault has killed or frozen the server.
func (s *Server) Running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.child != nil && !s.frozen
}

// Err reports the first death that no fault asked for, even after a restart.
func (s *Server) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.died == nil && s.child != nil && HasExited(s.child) {
		// The lines before these are those of its start, and would fill the report.
		output := lastLines(s.child.Output(), 2)
		s.died = fmt.Errorf("the %s server died, and no fault asked for that; its last output: %q", s.Name, output)
	}
	return s.died
}
