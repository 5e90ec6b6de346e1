package servers

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/cachedrill/cachedrill/internal/secret"
)

// stopGrace is how long Stop waits between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// A watchdog is a shell that runs a script once our end of a pipe closes,
// which the kernel sees to however we end. It leads a process group of its
// own, out of the reach of the terminal's Ctrl-C.
type watchdog struct {
	*exec.Cmd
	pipe io.Closer
}

func startWatchdog(script string, args ...string) (*watchdog, error) {
	script = "trap '' HUP INT TERM PIPE; echo; read _; " + script
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "cachedrill-watchdog"}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	armed, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = armed.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	return &watchdog{cmd, pipe}, nil
}

// A Process is a child that, with its own children, dies with us.
type Process struct {
	cmd         *exec.Cmd
	guard       *watchdog // leads the child's process group
	output      tail
	exited      chan struct{}
	err         error // set before exited is closed
	kill        sync.Once
	endedInTime bool // set under kill
}

// Spawn starts a program in dir, with env added to our environment. The
// caller must Stop or Kill it, even if it has exited.
func Spawn(argv, env []string, dir string) (*Process, error) {
	guard, err := startWatchdog("kill -KILL 0")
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
		case <-time.After(100 * time.Millisecond):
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
func (p *Process) Tail() string { return p.output.all() }

// Stop is StopWithin five seconds.
func (p *Process) Stop() { p.StopWithin(stopGrace) }

// Kill ends the child and its children at once, and waits for it.
func (p *Process) Kill() { p.StopWithin(0) }

// StopWithin asks the child and its children to end, and kills those that have
// not when the time is up. It reports whether all had ended.
func (p *Process) StopWithin(grace time.Duration) bool {
	p.kill.Do(func() {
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
		case <-time.After(20 * time.Millisecond):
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

// A tail keeps the end of a program's output.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-secret.TailSize):]
	return len(b), nil
}

func (t *tail) all() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

func (t *tail) String() string { return lastLines(t.all(), 10) }

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
