package main

import (
	"bytes"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/compare"
	"github.com/cachedrill/cachedrill/record"
)

func compareCommand() *cobra.Command {
	var markdown, junit, json string
	limits := compare.Limits{
		Tolerances: map[record.Metric]float64{},
		Floors:     map[record.Metric]time.Duration{},
	}
	cmd := &cobra.Command{
		Use:     "compare BASE NEW",
		Short:   "The regression gate: is NEW worse than BASE? Each is DIR or DIR:VARIANT",
		Example: "  cachedrill compare base new --tolerance p99=20% --markdown comment.md\n  cachedrill compare both:base both:new",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			read := map[string]*record.Record{}
			base, err := readSide(args[0], read)
			if err != nil {
				return err
			}
			next, err := readSide(args[1], read)
			if err != nil {
				return err
			}
			result, err := compare.Compare(base, next, limits)
			if err != nil {
				return err
			}
			for _, err := range []error{
				result.WriteText(cmd.OutOrStdout()),
				writeFile(markdown, result.WriteMarkdown), writeFile(junit, result.WriteJUnit), writeFile(json, result.WriteJSON),
			} {
				if err != nil {
					return err
				}
			}
			return exitCode(result.Verdict.ExitCode())
		},
	}
	cmd.Flags().Func("tolerance", "how much worse a metric may be, as `METRIC=20%`; may be repeated", func(text string) error {
		metric, tolerance, err := compare.ParseTolerance(text)
		limits.Tolerances[metric] = tolerance
		return err
	})
	const floorUsage = "a difference in latency that is never a regression, as `METRIC=1ms` " +
		"(default p50=0.1ms, p99=0.5ms; mean follows p99)"
	cmd.Flags().Func("floor", floorUsage, func(text string) error {
		metric, floor, err := compare.ParseFloor(text)
		limits.Floors[metric] = floor
		return err
	})
	limits.Stall = cmd.Flags().Duration("stall", compare.DefaultStall,
		"how much a stall of the machine may add to one run's p99 without blocking a pass")
	cmd.Flags().StringVar(&markdown, "markdown", "", "also write Markdown, for a pull request, to this `FILE`")
	cmd.Flags().StringVar(&junit, "junit", "", "also write JUnit XML to this `FILE`")
	cmd.Flags().StringVar(&json, "json", "", "also write JSON to this `FILE`")
	return cmd
}

// readSide reads DIR or DIR:VARIANT. Both may hold colons, so the folder is the longest that exists.
func readSide(arg string, read map[string]*record.Record) (side compare.Side, err error) {
	dir := arg
	for _, missing := os.Stat(dir); missing != nil && strings.Contains(dir, ":"); _, missing = os.Stat(dir) {
		dir = dir[:strings.LastIndex(dir, ":")]
	}
	if read[dir] == nil {
		read[dir], err = record.Read(dir)
	}
	return compare.Side{Label: arg, Variant: strings.TrimPrefix(arg[len(dir):], ":"), Record: read[dir]}, err
}

// writeFile does nothing if no file was asked for.
func writeFile(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	return os.WriteFile(name, text.Bytes(), 0o666)
}
