package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/report/document"
	"github.com/cachedrill/cachedrill/scenarios"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the built-in scenarios",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			table := document.NewTable("", "")
			for _, name := range scenarios.Names() {
				s, err := new(scenarioFlags).resolve(name)
				if err != nil {
					return err
				}
				table.AddText(name, s.Description)
			}
			return printTable(cmd, table)
		},
	}
}

func printTable(cmd *cobra.Command, table document.Table) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), document.Document{{table}}.Text(document.Terminal{}))
	return err
}
