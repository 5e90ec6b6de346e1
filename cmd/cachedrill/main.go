// Cachedrill is a fire drill for cached services.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/secret"
)

// The exit codes that errors have. A verdict has its own.
const (
	exitUsage       = 2
	exitInvalid     = 3
	exitInterrupted = 130
)

// An exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit %d", int(c)) }

// A breakdown is an error that is not the user's mistake: a server that would not start.
type breakdown struct{ error }

func (b breakdown) Unwrap() error { return b.error }

// whileRunning classifies an error from a lab, which marks the user's mistakes itself.
func whileRunning(err error) error {
	if err == nil || errors.As(err, new(runner.InputError)) {
		return err
	}
	return breakdown{err}
}

func main() {
	runner.OwnProcess()
	cmd, err := rootCommand().ExecuteContextC(context.Background())
	var code exitCode
	switch {
	case err == nil || errors.As(err, &code):
		os.Exit(int(code))
	case cmd.Context() != nil && cmd.Context().Err() != nil:
		fmt.Fprintln(os.Stderr, "cachedrill: interrupted")
		os.Exit(exitInterrupted)
	}
	fmt.Fprintln(os.Stderr, "cachedrill:", secret.Redact(err.Error()))
	if errors.As(err, new(breakdown)) {
		os.Exit(exitInvalid)
	}
	os.Exit(exitUsage)
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "cachedrill",
		Short: "A fire drill for cached services",
		Long: `A fire drill for cached services. Start with: cachedrill run incident

Exit codes: 0 passed; 1 an expectation failed or a regression was found; 2 bad
usage or input; 3 the run proves nothing; 130 interrupted.`,
		Version: runner.Version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		runCommand(), listCommand(), showCommand(), checkCommand(), schemaCommand(), reportCommand(),
		loadCommand(), serveCommand(), traceCommand(),
		ablateCommand(), capacityCommand(), planCommand(), compareCommand(),
		mergeCommand(), kubernetesCommand(),
	)
	return root
}

func isTerminal(w io.Writer) bool {
	if watched, ok := w.(watchedOutput); ok {
		w = watched.Writer
	}
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func colour(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
