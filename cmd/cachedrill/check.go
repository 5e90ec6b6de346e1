package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/units"
)

func checkCommand() *cobra.Command {
	var (
		sf scenarioFlags
		lf runnerFlags
	)
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a scenario without running it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := sf.open(args[0])
			if err != nil {
				return err
			}
			// Leave to expire keys is given when a scenario is run, and is no part of it.
			options := lf.Options
			options.AllowExpire = true
			lab := runner.New(options)
			defer closeRunner(cmd, lab)
			s, err := lab.CheckHere(cmd.Context(), d, sf.Options)
			if err != nil {
				return err
			}
			var variants []string
			for _, v := range s.Variants {
				variants = append(variants, v.Name)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %v at up to %v; streams: %d; faults: %d; variants: %s\n",
				s.Name, s.Duration, units.Rate(s.PeakRate()), len(s.Traffic), len(s.Faults), strings.Join(variants, ", "))
			if runner.CheckFaults(s, lf.AllowExpire) != nil && runner.CheckFaults(s, true) == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "It expires keys in your Redis, so run needs --allow-expire.")
			}
			return nil
		},
	}
	sf.add(cmd)
	lf.add(cmd)
	return cmd
}
