// Cachedrill is a fire drill for cached services.
//
// This package turns flags into calls and results into exit codes. Each command has a file
// of its name; flags.go holds the flags that several share, and main maps errors to codes.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/docker"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/report/document"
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

// A runError is an error that is not the user's mistake, such as a server that would not
// start. It ends the program with exitInvalid; any other error ends it with exitUsage.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// asRunError marks an error from a runner as a runError, unless it is marked as the user's mistake.
func asRunError(err error) error {
	if err == nil || errors.As(err, new(system.InputError)) {
		return err
	}
	return runError{err}
}

func main() {
	configureLibraries()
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
	if errors.As(err, new(runError)) {
		os.Exit(exitInvalid)
	}
	os.Exit(exitUsage)
}

// configureLibraries changes settings that hold for the whole process. The Go API leaves
// them alone, since there the process is the caller's.
func configureLibraries() {
	docker.UseTestcontainers()
	// The clients would log every broken connection, which faults make by the
	// thousand. They are counted instead.
	logging.Disable()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it refuses only nil
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "cachedrill",
		Short: "A fire drill for cached services",
		Long: `A fire drill for cached services. Start with: cachedrill run incident

Exit codes: 0 passed; 1 an expectation or a check failed, or a regression was
found; 2 bad usage or input; 3 the run proves nothing; 130 interrupted.`,
		Version: runner.Version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		runCommand(), listCommand(), showCommand(), checkCommand(), schemaCommand(), reportCommand(),
		auditCommand(), loadCommand(), serveCommand(), traceCommand(),
		ablateCommand(), capacityCommand(), planCommand(), compareCommand(),
		mergeCommand(), kubernetesCommand(),
	)
	return root
}

// descriptorOf returns the file descriptor behind w, or -1 if it has none.
func descriptorOf(w io.Writer) int {
	if watched, ok := w.(watchedOutput); ok {
		w = watched.Writer
	}
	if file, ok := w.(*os.File); ok {
		return int(file.Fd())
	}
	return -1
}

func isTerminal(w io.Writer) bool {
	return term.IsTerminal(descriptorOf(w)) && os.Getenv("TERM") != "dumb"
}

// describeTerminal gives a width of 0 if w is no terminal.
func describeTerminal(w io.Writer) document.Terminal {
	width, _, _ := term.GetSize(descriptorOf(w))
	return document.Terminal{Width: max(width, 0), Color: wantsColor(w)}
}

func wantsColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
