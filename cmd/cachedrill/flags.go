package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/units"
)

// scenarioFlags change what a scenario says.
type scenarioFlags struct {
	scenarios.Options
	sets []string
}

func (f *scenarioFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Variants, "variant", nil, "take only the variant of this `NAME`; may be repeated")
	// StringArrayVar would empty the list at the first --set, and lose a --seed that came before it.
	flags.Func("set", "change a setting, as `PATH=VALUE`; may be repeated", func(text string) error {
		f.sets = append(f.sets, text)
		return nil
	})
	flags.Func("seed", "use seed `N` in place of the scenario's", func(text string) error {
		if _, err := strconv.ParseUint(text, 10, 64); err != nil {
			return errors.New("a seed is a whole number")
		}
		f.sets = append(f.sets, "seed="+text)
		return nil
	})
	const scaleUsage = "multiply rates, key counts, pool sizes and rate thresholds by `F`"
	flags.Func("scale", scaleUsage, func(text string) (err error) {
		f.Scale, err = strconv.ParseFloat(text, 64)
		if err != nil || !(f.Scale > 0) { // which refuses NaN too
			return errors.New("a scale is a number over 0, such as 0.1")
		}
		return nil
	})
	cmd.ValidArgsFunction = cobra.FixedCompletions(scenarios.Names(), cobra.ShellCompDirectiveDefault)
	_ = cmd.RegisterFlagCompletionFunc("variant", completeVariants) // it refuses only a flag that does not exist
}

// completeVariants tells shells the variants of the scenario that has been named so far.
func completeVariants(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if s, err := new(scenarioFlags).resolve(args[0]); err == nil {
		names = variantNames(s)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func variantNames(s *scenarios.Scenario) (names []string) {
	for _, v := range s.Variants {
		names = append(names, v.Name)
	}
	return names
}

// completeWith tells shells the values of a flag.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// open reads a scenario and applies --set and --seed.
func (f *scenarioFlags) open(nameOrFile string) (scenarios.Document, error) {
	d, err := scenarios.Open(nameOrFile)
	if err != nil {
		return d, err
	}
	return d.Set(f.sets...)
}

// resolve is open for a command that starts no servers.
func (f *scenarioFlags) resolve(nameOrFile string) (*scenarios.Scenario, error) {
	d, err := scenarios.Open(nameOrFile)
	if err != nil {
		return nil, err
	}
	return f.apply(d)
}

// apply gives the scenario that a document makes under all the flags.
func (f *scenarioFlags) apply(d scenarios.Document) (*scenarios.Scenario, error) {
	d, err := d.Set(f.sets...)
	if err != nil {
		return nil, err
	}
	return d.Resolve(f.Options)
}

// runnerFlags say what a scenario runs on.
type runnerFlags struct{ runner.Options }

// addServerFlags adds --redis and --db.
func addServerFlags(cmd *cobra.Command, redis, db *string) {
	cmd.Flags().StringVar(redis, "redis", spec.Auto, "where Redis comes from: auto, local, docker, embedded or a `URL`")
	cmd.Flags().StringVar(db, "db", spec.Auto, "where the database comes from: auto, local, docker, embedded or a `URL`")
	for _, flag := range []string{"redis", "db"} {
		completeWith(cmd, flag, spec.Auto, spec.Local, spec.Docker, spec.Embedded)
	}
}

func (f *runnerFlags) add(cmd *cobra.Command) {
	addServerFlags(cmd, &f.Redis, &f.DB)
	flags := cmd.Flags()
	flags.StringVar(&f.Link, "link", record.DirectLink, "how requests reach the reference service: direct or http")
	completeWith(cmd, "link", record.DirectLink, record.HTTPLink)
	flags.IntVar(&f.Pipeline, "pipeline", 0,
		"with --link http, `N` requests in flight on a connection (default 1, or 1024 above 20k/s)")
	flags.BoolVar(&f.AllowExpire, "allow-expire", false, "let expire faults remove keys from your own Redis")
}

func (f *runnerFlags) addShards(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("shard", "offer part `I/N` of the load; I counts from 0", func(text string) (err error) {
		f.Shard, err = parseShard(text)
		return err
	})
	timeFlag(cmd, &f.StartAt, "start-at", "start the load at this `TIME`, such as 2027-01-02T15:04:05Z")
	flags.StringVar(&f.Metrics, "metrics", "", "publish the generator's Prometheus metrics at this `PORT` or host:port")
}

// newRunner also makes signals end the command's context, so that the runner can stop in order.
func (f *runnerFlags) newRunner(cmd *cobra.Command) *runner.Runner {
	catchSignals(cmd)
	f.Log, f.TuneGC = cmd.ErrOrStderr(), true
	return runner.New(f.Options)
}

const maxShards = 10_000

func parseShard(text string) (record.Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, badIndex := strconv.Atoi(i)
	count, badCount := strconv.Atoi(n)
	if badIndex != nil || badCount != nil || index < 0 || index >= count || count > maxShards {
		return record.Shard{}, fmt.Errorf("write I/N with I from 0 to N-1, such as 0/3; N is at most %d", maxShards)
	}
	return record.Shard{Index: index, Count: count}, nil
}

func timeFlag(cmd *cobra.Command, into *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if err := into.UnmarshalText([]byte(text)); err != nil {
			return errors.New("write a time with its zone, such as 2027-01-02T15:04:05Z")
		}
		return nil
	})
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Func(name, fmt.Sprintf("%s (default %v)", usage, *into), func(text string) (err error) {
		*into, err = units.ParseDuration(text)
		return err
	})
}

func rateFlag(cmd *cobra.Command, into *float64, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		rate, err := units.ParseRate(text)
		*into = float64(rate)
		return requirePositive(*into, err)
	})
}

func countFlag(cmd *cobra.Command, into *int64, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		count, err := units.ParseCount(text)
		*into = int64(count)
		return requirePositive(float64(count), err)
	})
}

// requirePositive refuses a flag's value of 0, which would read as if the flag had not been given.
func requirePositive(value float64, parseErr error) error {
	if parseErr == nil && value <= 0 {
		return errors.New("write a value over 0")
	}
	return parseErr
}
