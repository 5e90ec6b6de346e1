package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/study"
	"github.com/cachedrill/cachedrill/report/studyreport"
)

func ablateCommand() *cobra.Command {
	var sf studyFlags
	cmd := &cobra.Command{
		Use:   "ablate NAME|FILE",
		Short: "Measure what each mitigation is worth, and find the smallest set that will do",
		Long: `Run each mitigation of a protected variant alone and left out, show what each
buys and costs, and print the smallest set found that meets the expectations.`,
		Example: "  cachedrill ablate scraping\n  cachedrill ablate incident --scale 0.1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runStudy(cmd, &sf, args[0], study.Ablate, studyreport.Ablation)
		},
	}
	sf.add(cmd, 2)
	return cmd
}

// studyFlags are those of ablate and capacity.
type studyFlags struct {
	scenario scenarioFlags
	runner   runnerFlags
	out      string
	repeat   int
}

func (f *studyFlags) add(cmd *cobra.Command, repeat int) {
	f.scenario.add(cmd)
	f.runner.add(cmd)
	addOut(cmd, &f.out)
	cmd.Flags().Lookup("variant").Usage = "study the variant of this `NAME` (default: the best protected)"
	cmd.Flags().IntVar(&f.repeat, "repeat", repeat, "an answer must pass `N` runs, on seeds that count up")
}

// runStudy runs the study that a command names, then saves and prints its report.
func runStudy[Finding any](
	cmd *cobra.Command, f *studyFlags, nameOrFile string,
	run func(context.Context, study.Setup) (Finding, string, error), render func(Finding) studyreport.Report,
) error {
	d, err := f.scenario.open(nameOrFile)
	if err != nil {
		return err
	}
	r := f.runner.newRunner(cmd)
	defer closeRunner(cmd, r)
	found, dir, err := run(cmd.Context(), study.Setup{
		Runner: r, Document: d, Options: f.scenario.Options, Repeat: f.repeat,
		Dir: func(scenario string) string { return outDir(f.out, scenario+"-"+cmd.Name()) },
	})
	if err != nil {
		return asRunError(err)
	}
	result := render(found)
	err = result.Save(dir)
	fmt.Fprint(cmd.OutOrStdout(), result.Text())
	if err != nil {
		return runError{err}
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Report:", filepath.Join(dir, studyreport.Summary))
	return exitCode(result.ExitCode())
}
