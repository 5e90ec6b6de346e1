package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/scenarios"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the built-in scenarios",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range scenarios.Names() {
				s, err := new(scenarioFlags).resolve(name)
				if err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%-12s %s\n", name, s.Description)
			}
			return nil
		},
	}
}
