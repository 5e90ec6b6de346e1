package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/secret"
)

// Exec runs a command of the user's, for a fault that only they can cause.
type Exec struct {
	Run     []string      `yaml:"run" required:"true" doc:"The program and its arguments. No shell reads them."`
	Undo    []string      `yaml:"undo" doc:"What lifts the fault. It runs even if run failed or the drill was interrupted."`
	Timeout time.Duration `yaml:"timeout" default:"30s" min:"1ms" max:"1h" doc:"How long run may take, and how long undo may."`
}

// Check rejects an empty command.
func (e Exec) Check() error {
	emptyRun := len(e.Run) == 0 || e.Run[0] == ""
	emptyUndo := len(e.Undo) > 0 && e.Undo[0] == ""
	if emptyRun || emptyUndo {
		return errors.New("a command is a list that starts with a program, such as [./failover.sh, now]")
	}
	return nil
}

func (e Exec) describe(string) traits {
	if len(e.Run) == 0 {
		return traits{}
	}
	return traits{
		label:       "exec " + e.Run[0], // without the arguments, since they may hold secrets
		outlastsRun: true,
		extraTime:   2 * e.Timeout, // an undo that a signal cut short is run again
	}
}

// commands returns run and undo with their variables expanded, if both can be run from dir.
func (e Exec) commands(dir string) (run, undo []string, err error) {
	run, runErr := secret.ExpandArguments(e.Run)
	undo, undoErr := secret.ExpandArguments(e.Undo)
	if err := cmp.Or(runErr, undoErr); err != nil {
		return nil, nil, err
	}
	return run, undo, cmp.Or(findProgram(dir, run), findProgram(dir, undo))
}

func (e Exec) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	// The undo is looked for first: a fault that cannot be undone must not start.
	run, undo, err := e.commands(fc.targets.Dir)
	if err != nil {
		return nil, err
	}
	var guard *deadman.Switch
	if len(undo) > 0 {
		// An image with no shell can still play the fault, and undoes it at any
		// ending that we live to see.
		guard, _ = deadman.Arm(undo, nil, fc.targets.Dir, e.Timeout)
	}
	err = e.runCommand(ctx, fc, run, guard)
	if len(undo) == 0 && fc.For == 0 {
		return nil, err
	}
	return func(ctx context.Context) error {
		if len(undo) == 0 {
			return nil
		}
		defer guard.Disarm()
		err := e.runCommand(ctx, fc, undo, guard)
		if interrupted(err) { // by a second Ctrl-C, in the instant before it had a group of its own
			err = e.runCommand(ctx, fc, undo, guard)
		}
		return err
	}, err
}

// interrupted reports whether a command was ended by a signal that was meant for us.
func interrupted(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return false
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	interrupts := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	return slices.Contains(interrupts, status.Signal())
}

// Find reports a variable that is not set, or a program that is missing or cannot be run from dir.
func (e Exec) Find(dir string) error {
	_, _, err := e.commands(dir)
	return err
}

func findProgram(dir string, argv []string) error {
	if len(argv) == 0 {
		return nil
	}
	program := argv[0]
	if dir != "" && !filepath.IsAbs(program) && filepath.Base(program) != program {
		program = dir + "/" + program
	}
	_, err := exec.LookPath(program)
	return err
}

// runCommand runs a program, and kills it and its children if it takes longer
// than the timeout. What it leaves running after success is left alone: an
// undo may well start a server.
func (e Exec) runCommand(ctx context.Context, fc faultContext, argv []string, guard *deadman.Switch) error {
	// A file, because such a server would hold a pipe open, or die writing to it.
	output, err := os.CreateTemp("", "cachedrill-")
	if err != nil {
		return err
	}
	defer output.Close()
	if err := os.Remove(output.Name()); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, fmt.Errorf("still running after %s", e.Timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = fc.targets.Dir, output, output
	// In a group of its own, a second Ctrl-C does not reach an undo.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Start()
	if err == nil {
		forget := guard.KillFirst(cmd.Process.Pid)
		err = cmd.Wait()
		forget()
	}
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		err = ctx.Err()
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if line := fc.output.LastLines(tail(output), 1); line != "" {
		return fmt.Errorf("%s: %w: %s", argv[0], err, line)
	}
	return fmt.Errorf("%s: %w", argv[0], err)
}

// tail returns as much of the end of a program's output as can be read.
func tail(output *os.File) string {
	info, err := output.Stat()
	if err != nil {
		return ""
	}
	end := make([]byte, min(info.Size(), secret.TailSize))
	n, _ := output.ReadAt(end, info.Size()-int64(len(end)))
	return string(end[:n])
}
