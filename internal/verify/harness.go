package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

//go:embed scenarios
var scenarioFiles embed.FS

// A harness runs programs for one check, in a temporary folder that holds a copy of the scenarios.
type harness struct {
	options
	ctx       context.Context
	name, dir string
	runs      int
}

// runCheck gives the context's error for a check that an interrupt cut short or kept from starting.
func runCheck(ctx context.Context, c check, o options) ([]row, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	dir, err := os.MkdirTemp("", "cachedrill-verify-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, scenarioFiles); err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "Checking", c.name)
	rows, err := c.measure(&harness{options: o, ctx: ctx, name: c.name, dir: dir})
	return rows, errors.Join(err, ctx.Err())
}

// scenario is the path of a scenario file, given as it is under scenarios/.
func (h *harness) scenario(file string) string { return filepath.Join(h.dir, "scenarios", file) }

// anyCore leaves a command unpinned.
const anyCore = ""

// command prepares a program to run on some cores, listed as for taskset. It is
// interrupted before it is killed, so that cachedrill can stop its servers.
func (h *harness) command(cores, program string, args ...string) *exec.Cmd {
	if cores != anyCore {
		program, args = "taskset", append([]string{"-c", cores, program}, args...)
	}
	cmd := exec.CommandContext(h.ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// output runs a command for what it prints. Any exit code but 0 is an error that quotes it.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(slices.Concat(out, exit.Stderr)))
	}
	return out, err
}

// newResultDir names a folder that no run has used.
func (h *harness) newResultDir() string {
	h.runs++
	return filepath.Join(h.dir, fmt.Sprint("run-", h.runs))
}

// record runs a cachedrill command and reads the result that it leaves in dir, whatever its exit code.
func (h *harness) record(cores, dir string, args ...string) (result, error) {
	cmd := h.command(cores, h.binary, append(args, "--out", dir)...)
	_, exitErr := output(cmd)
	rec, err := record.Read(dir)
	if err != nil || cmd.ProcessState == nil {
		return result{}, errors.Join(exitErr, err)
	}
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	return result{rec, cmd.ProcessState.ExitCode(), exitErr, float64(peakKiB) * 1024}, nil
}

// runExpecting runs a scenario, which must end with this exit code.
func (h *harness) runExpecting(exitCode int, file string, flags ...string) (result, error) {
	r, err := h.record(anyCore, h.newResultDir(), append([]string{"run", file}, flags...)...)
	if err == nil && r.exitCode != exitCode {
		err = errors.Join(fmt.Errorf("cachedrill run exited with %d, not %d", r.exitCode, exitCode), r.exitErr)
	}
	return r, err
}

// run runs a scenario that must pass, so an invalid run is a miss. It uses real
// servers, since the embedded ones would scale the scenario down. It allows much
// lag, which does not change a count; a check of latency sets its own limit.
func (h *harness) run(file string, flags ...string) (result, error) {
	defaults := strings.Fields("--redis local --db local --set max_lag=100ms")
	return h.runExpecting(0, file, append(defaults, flags...)...)
}
