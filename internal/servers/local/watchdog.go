package local

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A watchdog is a shell that runs a script once our end of a pipe closes,
// which the kernel sees to however we end. It leads a process group of its
// own, out of the reach of the terminal's Ctrl-C.
type watchdog struct {
	*exec.Cmd
	pipe io.Closer
}

func startWatchdog(script string, args ...string) (*watchdog, error) {
	// The empty line tells us that the signals are ignored. Then read waits for the pipe to close.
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
