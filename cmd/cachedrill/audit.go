package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/auditflags"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/study/audit"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/report/auditreport"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

func auditCommand() *cobra.Command {
	var (
		f   auditflags.Flags
		out string
	)
	cmd := &cobra.Command{
		Use:   "audit URL|FILE [flags] [-- COMMAND ARGS...]",
		Short: "Find which of the classic cache failures your service has",
		Long: `Run a small experiment on your service for each of the classic cache failures,
and report which it has, with the evidence and the fix. Use a staging copy: the
faults are real.

{key} in the URL stands for a key. Point the service's Redis client at
--redis-listen, and its database client at --db-listen. COMMAND starts the
service once those proxies are up; without it, you start the service.
${NAME} stands for an environment variable, which keeps a secret off the command line.

A scenario FILE gives the target, the proxies and the keys. Flags override it,
and COMMAND runs in its folder. Its faults and phases are not used.`,
		Example: `  cachedrill audit 'http://127.0.0.1:8080/products/{key}' --redis-listen 127.0.0.1:6379 -- ./my-service
  cachedrill audit drill.yaml --accept same_ttl,absent_random
  cachedrill audit drill.yaml --only stale_fill --write 'PUT /products/{key}' --write-body '{"price": 5}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := readAuditArgs(&f, args, cmd.ArgsLenAtDash()); err != nil {
				return err
			}
			setup, err := f.Setup()
			if err != nil {
				return err
			}
			return runAudit(cmd, setup, f.RunnerOptions(), out)
		},
	}
	addAuditFlags(cmd, &f)
	addOut(cmd, &out)
	return cmd
}

func addAuditFlags(cmd *cobra.Command, f *auditflags.Flags) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.RedisListen, "redis-listen", "", "the `ADDR` at which your service looks for Redis")
	flags.StringVar(&f.Redis, "redis", "",
		"your Redis, as host:port or a `URL`; or auto, local, docker or embedded for a throwaway one (default auto)")
	flags.StringVar(&f.DBListen, "db-listen", "", "the `ADDR` at which your service looks for MySQL or PostgreSQL")
	flags.StringVar(&f.DB, "db", "", "your database, as host:port or a `URL`, of which only the host and port are used")
	flags.BoolVar(&f.AllowExpire, "allow-expire", false, "let the audit remove keys from your own Redis")

	flags.StringVar(&f.Keys, "keys", "", "a `FILE` of keys that exist, one a line, most popular first")
	countFlag(cmd, &f.IDs, "ids", "the IDs from 1 to `N` exist (default: find out)")
	flags.StringArrayVarP(&f.Headers, "header", "H", nil, "a header `H`, as 'Name: value'; may be repeated")
	flags.StringVar(&f.Write, "write", "",
		"a `REQUEST` that changes what {key} reads, as 'PUT /products/{key}', or a method alone for the same URL")
	flags.StringVar(&f.WriteBody, "write-body", "", "the body `B` of that request; {key} stands for the key")
	flags.StringVar(&f.Ready, "ready", "", "a `URL` that answers 2xx once the service is ready (default: try its port)")
	flags.Func("timeout", "clients hang up after `D` (default 1s)", func(text string) (err error) {
		f.Timeout, err = units.ParseDuration(text)
		return requirePositive(f.Timeout.Seconds(), err)
	})
	rateFlag(cmd, &f.Rate, "rate", "run the checks at `R` requests a second (default: a rate that is easily held)")
	rateFlag(cmd, &f.Peak, "peak", "your real load, `R` requests a second, to which the evidence is carried over")

	flags.StringSliceVar(&f.Only, "only", nil, "run only these `CHECKS`: "+strings.Join(audit.Names(), ", "))
	flags.StringSliceVar(&f.Accept, "accept", nil, "report failures of these `CHECKS`, but do not exit 1 for them")
	flags.StringVar(&f.Variant, "variant", "", "with a FILE, audit the variant of this `NAME`")
	flags.StringArrayVar(&f.Set, "set", nil, "change a setting of the scenario, as `PATH=VALUE`; may be repeated")

	completeWith(cmd, "redis", auditflags.RedisModes()...)
	completeWith(cmd, "only", audit.Names()...)
	completeWith(cmd, "accept", audit.Names()...)
	_ = cmd.RegisterFlagCompletionFunc("variant", completeVariants) // it refuses only a flag that does not exist
}

// readAuditArgs takes the URL or the file, and the command. dash is the number of arguments before "--", or -1.
func readAuditArgs(f *auditflags.Flags, args []string, dash int) error {
	if dash >= 0 {
		args, f.Command = args[:dash], args[dash:]
	}
	if len(args) != 1 {
		return errors.New("audit takes one URL or scenario file, and then -- before any command that starts the service")
	}
	isURL := strings.Contains(args[0], "://") || strings.Contains(args[0], "{key}") || strings.HasPrefix(args[0], "${")
	if isURL {
		f.URL = args[0]
		return nil
	}
	document, err := scenarios.Open(args[0])
	f.Scenario = &document
	return err
}

// runAudit gives an audit its runner, its progress and its folder, runs it, and presents the finding.
func runAudit(cmd *cobra.Command, setup audit.Setup, options runner.Options, out string) error {
	rf := runnerFlags{options}
	setup.Runner = rf.newRunner(cmd)
	defer closeRunner(cmd, setup.Runner)
	progress := auditreport.NewProgress(cmd.ErrOrStderr(), isTerminal(cmd.ErrOrStderr()))
	setup.Progress, setup.Checked = progress.Doing, progress.Checked
	var dir string
	setup.Dir = func(scenario string) string {
		if scenario != auditflags.ScenarioName {
			scenario += "-audit"
		}
		dir = outDir(out, scenario)
		return dir
	}
	found, _, err := audit.Run(cmd.Context(), setup)
	progress.Erase()
	if err != nil {
		if out == "" {
			_ = os.Remove(dir) // only if it was made, and is empty
		}
		return asRunError(setup.Document.Secrets().HideError(err))
	}
	fmt.Fprintln(cmd.ErrOrStderr()) // sets the card off from the progress
	return presentAudit(cmd, dir, found)
}

// presentAudit writes an audit's report, prints its card, and ends as its verdict says.
func presentAudit(cmd *cobra.Command, dir string, found finding.Audit) error {
	out := cmd.OutOrStdout()
	card := auditreport.New(found, cache.Sources)
	err := card.Write(dir)
	fmt.Fprint(out, card.Text(dir, describeTerminal(out)))
	if err != nil {
		return runError{err}
	}
	fmt.Fprintln(out, "\nReport:", filepath.Join(dir, report.Page))
	return exitCode(found.ExitCode())
}
