package local

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

const (
	// stopGrace is how long Stop waits between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
	// outputGrace is how long the output of a child that has exited may take to arrive.
	outputGrace = 100 * time.Millisecond
	// groupPollInterval is how often we look for the child's own children.
	groupPollInterval = 20 * time.Millisecond
)

// A Process is a child that, with its own children, dies with us.
type Process struct {
	cmd         *exec.Cmd
	guard       *watchdog // leads the child's process group
	output      machine.Tail
	exited      chan struct{}
	err         error // set before exited is closed
	stop        sync.Once
	endedInTime bool // set under stop
}

// Spawn starts a program in dir, with env added to our environment. The
// caller must Stop or Kill it, even if it has exited.
func Spawn(argv, env []string, dir string) (*Process, error) {
	guard, err := startWatchdog("kill -KILL 0") // 0 is its own process group
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...), guard: guard, exited: make(chan struct{})}
	p.cmd.Dir = dir
	p.cmd.Env = append(p.cmd.Environ(), env...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := p.start(); err != nil {
		close(p.exited)
		p.Kill()
		return nil, fmt.Errorf("starting %s: %w", argv[0], err)
	}
	return p, nil
}

// start reads the output through a pipe that outlives the child, so that a
// launcher script may exit and leave the real program running.
func (p *Process) start() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	p.cmd.Stdout, p.cmd.Stderr = w, w
	if err := p.cmd.Start(); err != nil {
		r.Close()
		return err
	}
	read := make(chan struct{})
	go func() {
		defer close(read)
		defer r.Close()
		_, _ = io.Copy(&p.output, r) // it ends when the last writer does
	}()
	go func() {
		defer close(p.exited)
		p.err = p.cmd.Wait()
		select {
		case <-read:
		case <-time.After(outputGrace):
		}
	}()
	return nil
}

// Pid returns the child's process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited is closed when the child has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Err waits for the child to end, and returns nil if it succeeded.
func (p *Process) Err() error {
	<-p.exited
	return p.err
}

// Output returns the last lines that the child wrote.
func (p *Process) Output() string { return p.output.String() }

// Tail returns the last secret.TailSize bytes that the child wrote.
func (p *Process) Tail() string { return p.output.All() }

// Signal implements machine.Child.
func (p *Process) Signal(_ context.Context, sig syscall.Signal) error {
	if sig == syscall.SIGKILL {
		p.Kill()
		return nil
	}
	return p.cmd.Process.Signal(sig)
}

// Stop is StopWithin five seconds.
func (p *Process) Stop() { p.StopWithin(stopGrace) }

// Kill ends the child and its children at once, and waits for it.
func (p *Process) Kill() { p.StopWithin(0) }

// StopWithin asks the child and its children to end, and kills those that have
// not when the time is up. It reports whether all had ended.
func (p *Process) StopWithin(grace time.Duration) bool {
	p.stop.Do(func() {
		// The group's ID cannot be reused until the watchdog is waited for.
		// The signals fail only if nobody is left to receive them.
		group := -p.guard.Process.Pid
		if grace > 0 {
			_ = syscall.Kill(group, syscall.SIGTERM)
			p.endedInTime = p.awaitGroup(grace)
		}
		_ = syscall.Kill(group, syscall.SIGKILL)
		if p.cmd.Process != nil {
			_ = p.cmd.Process.Kill() // it may have left the group
		}
		<-p.exited
		_ = p.guard.Wait()
	})
	return p.endedInTime
}

// awaitGroup waits for the child's children too. A launcher script ends at once
// on SIGTERM, while the program that it started is still shutting down.
func (p *Process) awaitGroup(limit time.Duration) bool {
	deadline := time.After(limit)
	select {
	case <-p.exited:
	case <-deadline:
		return false
	}
	for p.groupRuns() {
		select {
		case <-time.After(groupPollInterval):
		case <-deadline:
			return false
		}
	}
	return true
}

// groupRuns reports whether anything but the watchdog runs in the child's group.
func (p *Process) groupRuns() bool {
	pids, _ := process.Pids() // with no list, the child's own end must do
	leader := p.guard.Process.Pid
	return slices.ContainsFunc(pids, func(pid int32) bool {
		group, err := syscall.Getpgid(int(pid))
		if err != nil || group != leader || int(pid) == leader {
			return false
		}
		status, err := (&process.Process{Pid: pid}).Status()
		return err == nil && !slices.Contains(status, process.Zombie)
	})
}
