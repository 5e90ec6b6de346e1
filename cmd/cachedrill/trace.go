package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/report/document"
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
			return printTable(cmd, traceTable(summary))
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

func traceTable(s trace.Summary) document.Table {
	table := document.NewTable("", "")
	table.AddText("format", s.Format)
	table.AddText("requests", fmt.Sprintf("%d, %d of them writes", s.Requests, s.Writes))
	table.AddText("distinct keys", fmt.Sprintf("%d, %d of them seen once", s.DistinctKeys, s.KeysSeenOnce))
	table.AddText("hottest key", fmt.Sprintf("%.3g%% of requests", 100*s.TopKeyShare))
	skew := "too few repeated keys to tell"
	if s.Skew != nil {
		skew = fmt.Sprintf("%.2f (Zipf exponent; off by at most %.1f%% of requests)", *s.Skew, *s.SkewError*100)
	}
	table.AddText("skew", skew)
	if s.MeanRate != nil {
		length := time.Duration(*s.Seconds * float64(time.Second)).Round(time.Millisecond)
		timing := fmt.Sprintf("%v, %.2f/s on average, %d in the busiest second", length, *s.MeanRate, *s.PeakRate)
		table.AddText("timing", timing)
	}
	if s.Late > 0 {
		table.AddText("late", fmt.Sprintf("%d requests are too far out of order to keep their time", s.Late))
	}
	if s.WritesLeftOut+s.OthersLeftOut > 0 {
		table.AddText("left out", fmt.Sprintf("%d writes, %d other operations", s.WritesLeftOut, s.OthersLeftOut))
	}
	skipped := "0"
	if s.SkippedLines > 0 {
		skipped = fmt.Sprintf("%d; the first is %s", s.SkippedLines, s.FirstSkipped)
	}
	table.AddText("skipped lines", skipped)
	return table
}
