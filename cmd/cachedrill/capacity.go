package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/study"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func capacityCommand() *cobra.Command {
	var (
		sf   studyFlags
		find string
		q    = study.Questions{Precision: 0.05, Load: study.Span{Low: 0.03, High: 100}}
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
			if find != "" && q.Vary == nil {
				return errors.New("--find goes with --vary")
			} else if q.Vary != nil {
				q.Vary.Find = find
			}
			return sf.study(cmd, args[0], func(setup study.Setup) (found, string, error) {
				return study.Capacity(cmd.Context(), setup, q)
			})
		},
	}
	sf.add(cmd, 3)
	flags := cmd.Flags()
	flags.Func("vary", "search a setting in place of the load, as `PATH=LOW..HIGH`", func(text string) (err error) {
		if q.Vary != nil {
			return errors.New("one setting is varied at a time")
		}
		q.Vary, err = study.ParseSetting(text)
		return err
	})
	flags.Func("find", "with --vary, find the `least` or the most that passes (default: whichever the ends of the range suggest)", func(text string) error {
		if find = text; find != "least" && find != "most" {
			return errors.New("write least or most")
		}
		return nil
	})
	flags.Func("load", "try multiples of the traffic in `LOW..HIGH` (default 0.03..100)", func(text string) (err error) {
		q.Load, err = study.ParseSpan(text)
		if q.Load.Whole = false; err == nil && (q.Load.Unit != record.Number || q.Load.Low < 0.001 || q.Load.High > 10_000) {
			return errors.New("write multiples of the traffic from 0.001 to 10000, such as 0.5..4")
		}
		return err
	})
	flags.Func("precision", "stop when the bracket is this `SHARE` wide (default 5%)", func(text string) error {
		share, err := units.ParseRatio(text)
		if q.Precision = float64(share); err == nil && share < 0.01 {
			return errors.New("the finest is 1%")
		}
		return err
	})
	flags.StringSliceVar(&q.Only, "only", nil, "make only these `SEARCHES`: drill, warm, recovery")
	flags.StringVar(&q.Loss, "loss", "", "the scenario's `FAULT` that loses the cache, by name or kind (default: a flush)")
	flags.Func("recover-within", "the `TIME` allowed for recovery (default 5s or five timeouts, whichever is longer)", func(text string) (err error) {
		if q.RecoverWithin, err = units.ParseDuration(text); err == nil && q.RecoverWithin == 0 {
			return errors.New("allow more than 0s")
		}
		return err
	})
	for _, name := range []string{"load", "only", "loss", "recover-within"} {
		cmd.MarkFlagsMutuallyExclusive("vary", name)
	}
	return cmd
}
