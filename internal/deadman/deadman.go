// Package deadman runs a command if this process ends before it could do so itself.
//
// The cachedrill command catches signals and cleans up. But a test that uses the
// Go API may be ended by Ctrl-C or a panic, and any process may be killed, and a
// fault on a user's servers must not outlive either.
package deadman

import (
	"fmt"
	"io"
	"math"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// script waits on a pipe, which the kernel closes however we end. Until then,
// each line is "disarm", or the process group to kill first, or empty for none.
// Its arguments are a time limit in seconds, and the command.
const script = `
limit=$1
shift
group=
while read -r line; do
	[ "$line" = disarm ] && exit
	group=$line
done
[ -z "$group" ] || kill -s KILL -- "-$group"
"$@" &
command=$!
while [ "$limit" -gt 0 ] && kill -0 "$command"; do
	sleep 1
	limit=$((limit - 1))
done
if [ "$limit" -le 0 ] && kill -0 "$command"; then
	kill -s KILL 0 # 0 is our own process group, which holds the command and its children
fi
`

// A Switch is a dead man's switch. A nil one does nothing.
type Switch struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

// Arm arranges for argv to run in dir, with env added to our environment, if we end
// before Disarm. It is killed if it takes longer than limit.
func Arm(argv, env []string, dir string, limit time.Duration) (*Switch, error) {
	seconds := strconv.Itoa(int(math.Ceil(limit.Seconds())))
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "cachedrill-deadman", seconds}, argv...)...)
	shell.Dir = dir
	shell.Env = append(shell.Environ(), env...)
	// In a group of its own, it is out of the reach of the terminal's Ctrl-C.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	return &Switch{shell, pipe}, nil
}

// KillFirst names a process group to kill before the command runs. Calling the
// returned function withdraws it.
func (s *Switch) KillFirst(group int) (forget func()) {
	s.tell(strconv.Itoa(group))
	return func() { s.tell("") }
}

// Disarm ends the watch. The command will not run.
func (s *Switch) Disarm() {
	if s == nil {
		return
	}
	s.tell("disarm")
	_ = s.shell.Wait() // nothing is left to do about a shell that was killed
}

func (s *Switch) tell(line string) {
	if s != nil {
		_, _ = fmt.Fprintln(s.pipe, line) // it fails only if the shell was killed
	}
}
