package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/compare"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/comparereport"
)

func compareCommand() *cobra.Command {
	var markdown, junit, json string
	limits := compare.Limits{
		Tolerances: map[record.Metric]float64{},
		Floors:     map[record.Metric]time.Duration{},
	}
	cmd := &cobra.Command{
		Use:   "compare BASE NEW",
		Short: "The regression gate: is NEW worse than BASE? Each is DIR or DIR:VARIANT",
		Example: `  cachedrill compare base new --tolerance p99=20% --markdown comment.md
  cachedrill compare both:base both:new`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			records := map[string]*record.Record{}
			base, err := readSide(args[0], records)
			if err != nil {
				return err
			}
			next, err := readSide(args[1], records)
			if err != nil {
				return err
			}
			result, err := compare.Compare(base, next, limits)
			if err != nil {
				return err
			}
			fmt.Fprint(cmd.OutOrStdout(), comparereport.Text(result))
			err = errors.Join(
				writeComparison(markdown, result, comparereport.Markdown),
				writeComparison(junit, result, comparereport.JUnit),
				writeComparison(json, result, comparereport.JSON),
			)
			if err != nil {
				return err
			}
			return exitCode(result.Verdict.ExitCode())
		},
	}
	const toleranceUsage = "how much worse a metric may be, as `METRIC=20%`; may be repeated"
	cmd.Flags().Func("tolerance", toleranceUsage, func(text string) error {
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
// records holds those that were read already, by folder.
func readSide(arg string, records map[string]*record.Record) (side compare.Side, err error) {
	dir := arg
	for strings.Contains(dir, ":") {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = dir[:strings.LastIndex(dir, ":")]
	}
	if records[dir] == nil {
		records[dir], err = record.Read(dir)
	}
	return compare.Side{Label: arg, Variant: strings.TrimPrefix(arg[len(dir):], ":"), Record: records[dir]}, err
}

// writeComparison does nothing if no file was asked for.
func writeComparison(path string, result compare.Result, render func(compare.Result) ([]byte, error)) error {
	if path == "" {
		return nil
	}
	content, err := render(result)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}
