package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen/trace"
)

func traceCommand() *cobra.Command {
	var asJSON bool
	// Each setting of a trace is a flag. The schema's other choice is a bare file name.
	declared := settings.Schema[trace.Source]().AnyOf[1]
	cmd := &cobra.Command{
		Use:   "trace FILE",
		Short: "Count a trace's requests and keys, and fit its skew",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tree := new(settings.Tree).With(settings.Text("the file", args[0]), "file")
			for name := range declared.Properties {
				if flag := cmd.Flags().Lookup(flagName(name)); flag != nil && flag.Changed {
					tree = tree.With(settings.Text("--"+flag.Name, flag.Value.String()), name)
				}
			}
			source, err := settings.Decode[trace.Source](tree, "")
			if err != nil {
				return err
			}
			summary, err := trace.Summarize(source)
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(summary)
			}
			return summary.WriteText(cmd.OutOrStdout())
		},
	}
	for name, setting := range declared.Properties {
		switch {
		case name == "file":
		case setting.Types[0] == "boolean":
			cmd.Flags().Bool(flagName(name), false, setting.Description)
		default:
			cmd.Flags().String(flagName(name), "", setting.Description)
		}
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON.")
	return cmd
}

func flagName(setting string) string { return strings.ReplaceAll(setting, "_", "-") }
