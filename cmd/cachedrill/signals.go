package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// catchSignals turns every signal that would end the program, and the loss of
// its output's reader, into the end of the command's context. The command then
// lifts its faults and writes its result. A second signal changes nothing, or it
// could cut an undo short; each step of stopping has its own time limit.
func catchSignals(cmd *cobra.Command) {
	ctx, _ := signal.NotifyContext(cmd.Context(), endingSignals()...)
	ctx, interrupt := context.WithCancel(ctx)
	cmd.SetContext(ctx)

	// With SIGPIPE caught, a write to a closed pipe fails in place of killing us.
	// The signal cannot serve as the interrupt, since broken sockets raise it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	cmd.SetOut(watchedOutput{cmd.OutOrStdout(), interrupt})
	cmd.SetErr(watchedOutput{cmd.ErrOrStderr(), interrupt})
}

// endingSignals leaves out those that our parent had us ignore, as nohup does.
func endingSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGABRT}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	if !signal.Ignored(syscall.SIGINT) {
		return append(signals, syscall.SIGINT, syscall.SIGQUIT)
	}
	// Go does not tell whether SIGQUIT was ignored, but a shell ignores the two
	// together for a job in the background.
	signal.Ignore(syscall.SIGQUIT)
	return signals
}

// A watchedOutput interrupts the command when nobody is left to read it.
type watchedOutput struct {
	io.Writer
	interrupt context.CancelFunc
}

func (w watchedOutput) Write(text []byte) (int, error) {
	n, err := w.Writer.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		w.interrupt()
	}
	return n, err
}
