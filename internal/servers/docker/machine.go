package docker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"github.com/cachedrill/cachedrill/internal/servers/cgroup"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

// A containerMachine runs commands by writing them to the container's first
// process, which is sh. That takes about a millisecond, where `docker kill` or
// `docker exec` take a hundred or more, so faults start on time.
//
// Each script has a number, and replies by printing that number and one word to
// standard output. The servers write to standard error, so the two never mix.
type containerMachine struct {
	output  machine.Tail  // of all its servers
	stopped chan struct{} // closed when the container's output ends
	cleanup lifecycle.Cleanup
	engine  *client.Client
	id      string
	cgroup  *cgroup.Group // nil if it cannot be seen from here

	mu      sync.Mutex
	stdin   io.Writer
	scripts int                 // how many were sent, which numbers them from 1
	replies map[int]chan string // by script
}

// attach starts reading the container's multiplexed output.
func (m *containerMachine) attach(stdin io.WriteCloser, output io.Reader) {
	m.stdin = stdin
	stdout, w := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(w, &m.output, output)
		w.CloseWithError(err)
	}()
	go m.readReplies(stdout)
	m.cleanup.Add(func() error {
		stdin.Close()
		<-m.stopped
		return nil
	})
}

func (m *containerMachine) readReplies(stdout io.ReadCloser) {
	defer close(m.stopped)
	defer stdout.Close()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		number, word, _ := strings.Cut(lines.Text(), " ")
		script, _ := strconv.Atoi(number) // any other line gives 0, which has no channel
		m.mu.Lock()
		select {
		case m.replies[script] <- word:
		default:
		}
		m.mu.Unlock()
	}
}

// send runs a script that calls `reply WORD` once or twice, and waits for the first reply.
func (m *containerMachine) send(ctx context.Context, script string) (first string, second <-chan string, err error) {
	replies := make(chan string, 2)
	m.mu.Lock()
	m.scripts++
	m.replies[m.scripts] = replies
	_, err = fmt.Fprintf(m.stdin, "reply() { echo %d \"$1\"; }; %s\n", m.scripts, script)
	m.mu.Unlock()
	if err != nil {
		return "", nil, fmt.Errorf("the container has stopped: %w", err)
	}
	select {
	case first = <-replies:
		return first, replies, nil
	case <-m.stopped:
		return "", nil, fmt.Errorf("the container has stopped; its last output:\n%s", &m.output)
	case <-ctx.Done():
		return "", nil, ctx.Err()
	}
}

// run runs a script to its end.
func (m *containerMachine) run(ctx context.Context, script string) error {
	status, _, err := m.send(ctx, script+"; reply $?")
	if err == nil && status != "0" {
		return fmt.Errorf("a command failed in the container:\n%s", &m.output)
	}
	return err
}

// quote makes each word one argument for sh, whatever it holds.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func (m *containerMachine) Prepare(ctx context.Context, folder string, files map[string]string) error {
	script := "mkdir " + quote("/tmp/"+folder)
	for name, text := range files {
		script += " && printf %s " + quote(text) + " >" + quote("/tmp/"+folder+"/"+name)
	}
	return m.run(ctx, script)
}

func (m *containerMachine) Launch(ctx context.Context, folder string, argv []string) (machine.Child, error) {
	// It replies with the process ID at once, and with the exit status at the end.
	const script = "(cd %s; %s >&2 </dev/null & reply $!; wait $!; reply $?) &"
	pid, exitStatus, err := m.send(ctx, fmt.Sprintf(script, quote("/tmp/"+folder), quote(argv...)))
	if err != nil {
		return nil, err
	}
	p := &process{host: m, pid: pid, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		select {
		case <-exitStatus:
		case <-m.stopped:
		}
	}()
	return p, nil
}

func (m *containerMachine) Close() error { return m.cleanup.Run() }

// A process is a machine.Child in a container.
type process struct {
	host   *containerMachine
	pid    string
	exited chan struct{}
}

func (p *process) Exited() <-chan struct{} { return p.exited }
func (p *process) Output() string          { return p.host.output.String() }

func (p *process) Signal(ctx context.Context, sig syscall.Signal) error {
	if sig == syscall.SIGKILL && machine.HasExited(p) {
		return nil
	}
	// By name, since the numbers differ between macOS and the container.
	err := p.host.run(ctx, "kill -s "+strings.TrimPrefix(unix.SignalName(sig), "SIG")+" "+p.pid)
	if err != nil || sig != syscall.SIGKILL {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
