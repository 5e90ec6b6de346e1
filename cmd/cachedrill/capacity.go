package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/study"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/studyreport"
	"github.com/cachedrill/cachedrill/units"
)

func capacityCommand() *cobra.Command {
	var (
		sf   studyFlags
		find string
		opts = study.CapacityOptions{Precision: 0.05, Load: study.Range{Low: 0.03, High: 100}}
	)
	cmd := &cobra.Command{
		Use:   "capacity NAME|FILE",
		Short: "Find the highest load, or the least resource, that meets the expectations",
		Long: `Find the highest multiple of a scenario's traffic at which a variant meets its
expectations: with its faults on, with a warm cache, and after losing the cache.
With --vary, find the least or most of one setting instead.`,
		Example: `  cachedrill capacity examples/capacity/known.yaml
  cachedrill capacity scraping --only drill
  cachedrill capacity shop.yaml --vary target.env.POOL_SIZE=1..64`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if find != "" && opts.Vary == nil {
				return errors.New("--find goes with --vary")
			}
			if opts.Vary != nil {
				opts.Vary.Find = find
			}
			search := func(ctx context.Context, setup study.Setup) (*finding.Capacity, string, error) {
				return study.Capacity(ctx, setup, opts)
			}
			return runStudy(cmd, &sf, args[0], search, studyreport.Capacity)
		},
	}
	sf.add(cmd, 3)
	flags := cmd.Flags()
	flags.Func("vary", "search a setting in place of the load, as `PATH=LOW..HIGH`", func(text string) (err error) {
		if opts.Vary != nil {
			return errors.New("one setting is varied at a time")
		}
		opts.Vary, err = study.ParseSetting(text)
		return err
	})
	const findUsage = "with --vary, find the `least` or the most that passes " +
		"(default: whichever the ends of the range suggest)"
	flags.Func("find", findUsage, func(text string) error {
		find = text
		if find != "least" && find != "most" {
			return errors.New("write least or most")
		}
		return nil
	})
	flags.Func("load", "try multiples of the traffic in `LOW..HIGH` (default 0.03..100)", func(text string) (err error) {
		opts.Load, err = study.ParseRange(text)
		opts.Load.Whole = false // 1..4 allows 2.5 times the traffic
		isSensible := opts.Load.Unit == record.Number && opts.Load.Low >= 0.001 && opts.Load.High <= 10_000
		if err == nil && !isSensible {
			return errors.New("write multiples of the traffic from 0.001 to 10000, such as 0.5..4")
		}
		return err
	})
	flags.Func("precision", "stop when the bracket is this `SHARE` wide (default 5%)", func(text string) error {
		share, err := units.ParseRatio(text)
		opts.Precision = float64(share)
		if err == nil && share < 0.01 {
			return errors.New("the finest is 1%")
		}
		return err
	})
	flags.StringSliceVar(&opts.Only, "only", nil, "make only these `SEARCHES`: drill, warm, recovery")
	flags.StringVar(&opts.Loss, "loss", "",
		"the scenario's `FAULT` that loses the cache, by name or kind (default: a flush)")
	const recoverUsage = "the `TIME` allowed for recovery (default 5s or five timeouts, whichever is longer)"
	flags.Func("recover-within", recoverUsage, func(text string) (err error) {
		opts.RecoverWithin, err = units.ParseDuration(text)
		if err == nil && opts.RecoverWithin == 0 {
			return errors.New("allow more than 0s")
		}
		return err
	})
	for _, name := range []string{"load", "only", "loss", "recover-within"} {
		cmd.MarkFlagsMutuallyExclusive("vary", name)
	}
	return cmd
}
