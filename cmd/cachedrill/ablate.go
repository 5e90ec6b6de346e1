package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/study"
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
			return sf.study(cmd, args[0], func(setup study.Setup) (found, string, error) {
				return study.Ablate(cmd.Context(), setup)
			})
		},
	}
	sf.add(cmd, 2)
	return cmd
}

// studyFlags are those of ablate and capacity.
type studyFlags struct {
	scenario scenarioFlags
	lab      runnerFlags
	out      string
	repeat   int
}

func (f *studyFlags) add(cmd *cobra.Command, repeat int) {
	f.scenario.add(cmd)
	f.lab.add(cmd)
	addOut(cmd, &f.out)
	cmd.Flags().Lookup("variant").Usage = "study the variant of this `NAME` (default: the best protected)"
	cmd.Flags().IntVar(&f.repeat, "repeat", repeat, "an answer must pass `N` runs, on seeds that count up")
}

// found is what a study comes to.
type found interface {
	Save(dir string) error
	WriteText(io.Writer)
	ExitCode() int
}

func (f *studyFlags) study(cmd *cobra.Command, nameOrFile string, run func(study.Setup) (found, string, error)) error {
	d, err := f.scenario.open(nameOrFile)
	if err != nil {
		return err
	}
	lab := f.lab.lab(cmd)
	defer closeRunner(cmd, lab)
	result, dir, err := run(study.Setup{
		Runner: lab, Document: d, Options: f.scenario.Options, Repeat: f.repeat,
		Dir: func(scenario string) string { return outDir(f.out, scenario+"-"+cmd.Name()) },
	})
	if err != nil {
		return whileRunning(err)
	}
	err = result.Save(dir)
	result.WriteText(cmd.OutOrStdout())
	if err != nil {
		return breakdown{err}
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Report:", filepath.Join(dir, finding.Summary))
	return exitCode(result.ExitCode())
}
