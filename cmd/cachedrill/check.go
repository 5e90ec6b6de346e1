package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/auditflags"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

func checkCommand() *cobra.Command {
	var (
		sf scenarioFlags
		rf runnerFlags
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
			// --allow-expire is given when a scenario is run, so its absence is no mistake in the file.
			options := rf.Options
			options.AllowExpire = true
			r := runner.New(options)
			defer closeRunner(cmd, r)
			s, err := r.Check(cmd.Context(), d, sf.Options)
			if err != nil {
				return err
			}
			if len(s.Audit) > 0 {
				return checkAudit(cmd, s)
			}
			variants := strings.Join(variantNames(s), ", ")
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %v at up to %v; streams: %d; faults: %d; variants: %s\n",
				s.Name, s.Duration, units.Rate(s.PeakRate()), len(s.Traffic), len(s.Faults), variants)
			if checkFaults(s, rf.AllowExpire) != nil && checkFaults(s, true) == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "It expires keys in your Redis, so run needs --allow-expire.")
			}
			return nil
		},
	}
	sf.add(cmd)
	rf.add(cmd)
	return cmd
}

// checkAudit finishes the check of a scenario that names an audit's checks in place of a timeline.
func checkAudit(cmd *cobra.Command, s *scenarios.Scenario) error {
	if _, err := (auditflags.Flags{Scenario: &s.Document}).Setup(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: an audit of %s; variants: %s\n",
		s.Name, strings.Join(s.Audit, ", "), strings.Join(variantNames(s), ", "))
	return nil
}

// checkFaults finds a fault that cannot be applied to a scenario's target, on any machine.
func checkFaults(s *scenarios.Scenario, allowExpire bool) error {
	return system.NewProvider(system.Options{AllowExpire: allowExpire}).CheckFaults(s)
}
