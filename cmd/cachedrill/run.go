package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/auditflags"
	"github.com/cachedrill/cachedrill/internal/podlog"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/scenarios"
)

// drillFlags are those of run and load.
type drillFlags struct {
	runnerFlags
	out         string
	printRecord bool
}

func runCommand() *cobra.Command {
	var (
		sf scenarioFlags
		df drillFlags
	)
	cmd := &cobra.Command{
		Use:     "run NAME|FILE",
		Short:   "Run a scenario's variants, judge them and draw the report",
		Example: "  cachedrill run incident\n  cachedrill run hot-key --variant after --set database.query_time=50ms",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if df.Repeat < 1 {
				return errors.New("--repeat is at least 1")
			}
			d, err := sf.open(args[0])
			if err != nil {
				return err
			}
			if _, isAudit := d.At("audit"); isAudit {
				return df.audit(cmd, d, sf.Options)
			}
			return df.drill(cmd, d, sf.Options)
		},
	}
	sf.add(cmd)
	df.add(cmd)
	df.addShards(cmd)
	addOut(cmd, &df.out)
	cmd.Flags().IntVar(&df.Repeat, "repeat", 1, "run each variant `N` times, interleaved, on seeds that count up")
	cmd.Flags().BoolVar(&df.printRecord, "print-record", false,
		"also print the raw record, so that merge can read it from a log")
	return cmd
}

// drill runs a scenario, and writes and prints its result.
func (f *drillFlags) drill(cmd *cobra.Command, d scenarios.Document, o scenarios.Options) error {
	f.Progress = func(h record.Header) runner.Sink {
		return report.NewProgress(cmd.ErrOrStderr(), h, isTerminal(cmd.ErrOrStderr()))
	}
	r := f.newRunner(cmd)
	defer closeRunner(cmd, r)
	s, err := r.Prepare(cmd.Context(), d, o)
	if err != nil {
		return asRunError(d.Secrets().HideError(err))
	}
	dir := outDir(f.out, s.Name)
	rec, failure := r.Run(cmd.Context(), s, dir)
	if rec == nil {
		return asRunError(failure)
	}
	outcome := present(cmd, dir, rec)
	if f.printRecord {
		failure = errors.Join(failure, podlog.Pack(cmd.OutOrStdout(), dir))
	}
	if failure != nil {
		return runError{failure}
	}
	return outcome
}

// audit runs the checks that a scenario names in place of a timeline.
func (f *drillFlags) audit(cmd *cobra.Command, d scenarios.Document, o scenarios.Options) error {
	for _, flag := range []string{"repeat", "shard", "start-at", "metrics", "print-record"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s does not go with a scenario that names the checks of an audit", flag)
		}
	}
	// An audit drops any timeline, so one that is written beside the checks is refused here.
	if _, err := d.Resolve(o); err != nil {
		return d.Secrets().HideError(err)
	}
	setup, err := auditflags.Flags{Scenario: &d}.Setup()
	if err != nil {
		return err
	}
	setup.Options = o
	return runAudit(cmd, setup, f.Options, f.out)
}

// closeRunner only warns of a failure, since the result stands without the cleanup.
func closeRunner(cmd *cobra.Command, r io.Closer) {
	if err := r.Close(); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err)
	}
}

func addOut(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "write the result to this new `DIR` (default results/runs/NAME-TIME)")
}

var unsafeInFileName = regexp.MustCompile(`[^\pL\pN_-]+`)

// outDir is the folder that was asked for, or else one that no other run has.
func outDir(out, name string) string {
	if out != "" {
		return out
	}
	name = fmt.Sprintf("%.60s-%s", unsafeInFileName.ReplaceAllString(name, "-"), time.Now().Format("20060102-150405"))
	dir := filepath.Join("results", "runs", name)
	_ = os.MkdirAll(filepath.Dir(dir), 0o777) // creating the record reports any trouble
	for n := 2; ; n++ {
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, os.ErrExist) {
			return dir
		}
		dir = filepath.Join("results", "runs", fmt.Sprintf("%s-%d", name, n))
	}
}
