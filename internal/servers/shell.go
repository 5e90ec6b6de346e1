package servers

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
	"golang.org/x/sys/unix"
)

// A shell is the machine inside a container. A command through it takes about
// a millisecond, where `docker kill` or `docker exec` take a hundred or more.
type shell struct {
	output  tail // of all its servers
	gone    chan struct{}
	cleanup cleanup

	mu      sync.Mutex
	input   io.Writer
	asked   int
	answers map[int]chan string
}

func newShell() *shell { return &shell{gone: make(chan struct{}), answers: map[int]chan string{}} }

// attach reads answers, which are lines of a question's number and a word.
func (sh *shell) attach(input io.WriteCloser, output io.Reader) {
	sh.input = input
	r, w := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(w, &sh.output, output)
		w.CloseWithError(err)
	}()
	go func() {
		defer close(sh.gone)
		defer r.Close()
		for lines := bufio.NewScanner(r); lines.Scan(); {
			number, word, _ := strings.Cut(lines.Text(), " ")
			n, _ := strconv.Atoi(number) // no question has the number 0
			sh.mu.Lock()
			select {
			case sh.answers[n] <- word:
			default:
			}
			sh.mu.Unlock()
		}
	}()
	sh.cleanup.add(func() error {
		input.Close()
		<-sh.gone
		return nil
	})
}

// ask runs a script, in which `answer WORD` answers once or twice.
func (sh *shell) ask(ctx context.Context, script string) (first string, rest <-chan string, err error) {
	answers := make(chan string, 2)
	sh.mu.Lock()
	sh.asked++
	sh.answers[sh.asked] = answers
	_, err = fmt.Fprintf(sh.input, "answer() { echo %d \"$1\"; }; %s\n", sh.asked, script)
	sh.mu.Unlock()
	if err != nil {
		return "", nil, fmt.Errorf("the container has stopped: %w", err)
	}
	select {
	case first = <-answers:
		return first, answers, nil
	case <-sh.gone:
		return "", nil, fmt.Errorf("the container has stopped; its last output:\n%s", &sh.output)
	case <-ctx.Done():
		return "", nil, ctx.Err()
	}
}

func (sh *shell) run(ctx context.Context, script string) error {
	status, _, err := sh.ask(ctx, script+"; answer $?")
	if err == nil && status != "0" {
		return fmt.Errorf("a command failed in the container:\n%s", &sh.output)
	}
	return err
}

func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func (sh *shell) prepare(ctx context.Context, folder string, files map[string]string) error {
	script := "mkdir " + quote("/tmp/"+folder)
	for name, text := range files {
		script += " && printf %s " + quote(text) + " >" + quote("/tmp/"+folder+"/"+name)
	}
	return sh.run(ctx, script)
}

func (sh *shell) launch(ctx context.Context, folder string, argv []string) (child, error) {
	script := fmt.Sprintf("(cd %s; %s >&2 </dev/null & answer $!; wait $!; answer $?) &", quote("/tmp/"+folder), quote(argv...))
	pid, status, err := sh.ask(ctx, script)
	if err != nil {
		return nil, err
	}
	job := &job{shell: sh, pid: pid, exited: make(chan struct{})}
	go func() {
		defer close(job.exited)
		select {
		case <-status:
		case <-sh.gone:
		}
	}()
	return job, nil
}

func (sh *shell) Close() error { return sh.cleanup.run() }

// A job is a child of the shell.
type job struct {
	shell  *shell
	pid    string
	exited chan struct{}
}

func (j *job) Exited() <-chan struct{} { return j.exited }
func (j *job) Output() string          { return j.shell.output.String() }

func (j *job) signal(ctx context.Context, sig syscall.Signal) error {
	if sig == syscall.SIGKILL && exited(j) {
		return nil
	}
	// By name, since the numbers differ between macOS and the container.
	err := j.shell.run(ctx, "kill -s "+strings.TrimPrefix(unix.SignalName(sig), "SIG")+" "+j.pid)
	if err != nil || sig != syscall.SIGKILL {
		return err
	}
	select {
	case <-j.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
