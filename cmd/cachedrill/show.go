package main

import (
	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/scenarios"
)

func showCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "show NAME",
		Short:     "Print a built-in scenario, to read or to start your own from",
		Args:      cobra.ExactArgs(1),
		ValidArgs: scenarios.Names(),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := scenarios.Open(args[0])
			if err == nil {
				_, err = cmd.OutOrStdout().Write(d.Text)
			}
			return err
		},
	}
}
