package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/analysis/plan"
	"github.com/cachedrill/cachedrill/report/planreport"
	"github.com/cachedrill/cachedrill/scenarios"
)

// traceScenario stands in for a scenario. Its catalogue grows to hold the trace's keys.
const traceScenario = "{duration: 24h, data: {products: 1}}"

func planCommand() *cobra.Command {
	var (
		sf          scenarioFlags
		trace, rate string
		asJSON      bool
	)
	cmd := &cobra.Command{
		Use:   "plan NAME|FILE",
		Short: "Estimate hit ratios, database load and memory, at any size and with no servers",
		Example: `  cachedrill plan incident
  cachedrill plan incident --scale 10 --set data.products=1M --set service.instances=200
  cachedrill plan --trace access.log --rate 3M --set cache.ttl=10m`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var s *scenarios.Scenario
			estimateOf := plan.Of
			switch {
			case (len(args) == 1) == (trace != ""):
				return errors.New("plan takes either a scenario or --trace FILE")
			case trace != "":
				s, err = sf.resolveTrace(trace, rate)
				estimateOf = plan.OfSample
			case rate != "":
				return errors.New("--rate goes with --trace; for a scenario use --scale, or --set traffic.NAME.rate=R")
			default:
				s, err = sf.resolve(args[0])
			}
			if err != nil {
				return err
			}
			estimate, err := estimateOf(s)
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(estimate)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), planreport.Text(estimate))
			return err
		},
	}
	sf.add(cmd)
	cmd.Flags().StringVar(&trace, "trace", "", "take the keys from this `FILE`, and describe the cache with --set")
	cmd.Flags().StringVar(&rate, "rate", "", "with --trace, `R` requests a second in place of the recorded rate")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// resolveTrace makes a scenario whose only traffic is a trace.
func (f *scenarioFlags) resolveTrace(file, rate string) (*scenarios.Scenario, error) {
	d, err := scenarios.Parse("plan", ".", []byte(traceScenario))
	if err != nil {
		return nil, err
	}
	d = d.With("--trace", filepath.Base(file), "name").With("--trace", file, "traffic", "trace", "keys", "trace", "file")
	if rate != "" {
		d = d.With("--rate", rate, "traffic", "trace", "rate")
	}
	return f.apply(d)
}
