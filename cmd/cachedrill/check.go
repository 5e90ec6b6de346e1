package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func checkCommand() *cobra.Command {
	var sf scenarioFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a scenario without running it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := sf.resolve(args[0])
			if err == nil {
				err = runner.Check(s, record.Shard{})
			}
			if err != nil {
				return err
			}
			var variants []string
			for _, v := range s.Variants {
				variants = append(variants, v.Name)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %v at up to %v; streams: %d; faults: %d; variants: %s\n",
				s.Name, s.Duration, units.Rate(s.PeakRate()), len(s.Traffic), len(s.Faults), strings.Join(variants, ", "))
			return nil
		},
	}
	sf.add(cmd)
	return cmd
}
