package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/servers"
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
	flags.StringArrayVar(&f.sets, "set", nil, "change a setting, as `PATH=VALUE`; may be repeated")
	flags.Func("seed", "use seed `N` in place of the scenario's", func(text string) error {
		_, err := strconv.ParseUint(text, 10, 64)
		if f.sets = append(f.sets, "seed="+text); err != nil {
			return errors.New("a seed is a whole number")
		}
		return nil
	})
	flags.Func("scale", "multiply rates, key counts, pool sizes and rate thresholds by `F`", func(text string) (err error) {
		if f.Scale, err = strconv.ParseFloat(text, 64); err != nil || !(f.Scale > 0) {
			return errors.New("a scale is a number over 0, such as 0.1")
		}
		return nil
	})
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return scenarios.Names(), cobra.ShellCompDirectiveDefault
	}
	complete(cmd, "variant", func(args []string) (names []string) {
		if len(args) == 0 {
			return nil
		}
		if s, err := new(scenarioFlags).resolve(args[0]); err == nil {
			for _, v := range s.Variants {
				names = append(names, v.Name)
			}
		}
		return names
	})
}

// complete tells shells the values of a flag, given the arguments so far.
func complete(cmd *cobra.Command, flag string, values func(args []string) []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return values(args), cobra.ShellCompDirectiveNoFileComp
	}) // it refuses only a flag that does not exist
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
	d, err := f.open(nameOrFile)
	if err != nil {
		return nil, err
	}
	return d.Resolve(f.Options)
}

// runnerFlags say what a scenario runs on.
type runnerFlags struct{ runner.Options }

func (f *runnerFlags) addServers(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Redis, "redis", "auto", "where Redis comes from: auto, local, docker, embedded or a `URL`")
	cmd.Flags().StringVar(&f.DB, "db", "auto", "where the database comes from: auto, local, docker, embedded or a `URL`")
	for _, flag := range []string{"redis", "db"} {
		complete(cmd, flag, func([]string) []string { return []string{"auto", servers.Local, servers.Docker, servers.Embedded} })
	}
}

func (f *runnerFlags) add(cmd *cobra.Command) {
	f.addServers(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Link, "link", runner.Direct, "how requests reach the reference service: direct or http")
	complete(cmd, "link", func([]string) []string { return []string{runner.Direct, runner.HTTP} })
	flags.IntVar(&f.Pipeline, "pipeline", 0, "with --link http, `N` requests in flight on a connection (default 1, or 1024 above 20k/s)")
	flags.BoolVar(&f.AllowExpire, "allow-expire", false, "let expire faults remove keys from your own Redis")
}

func (f *runnerFlags) addShards(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("shard", "offer part `I/N` of the load; I counts from 0", func(text string) (err error) {
		f.Shard, err = parseShard(text)
		return err
	})
	flags.Func("start-at", "start the load at this `TIME`, such as 2027-01-02T15:04:05Z", func(text string) (err error) {
		f.StartAt, err = parseTime(text)
		return err
	})
	flags.StringVar(&f.Metrics, "metrics", "", "publish the generator's Prometheus metrics at this `PORT` or host:port")
}

func (f *runnerFlags) lab(cmd *cobra.Command) *runner.Runner {
	catchSignals(cmd)
	f.Log, f.Terminal = cmd.ErrOrStderr(), isTerminal(cmd.ErrOrStderr())
	return runner.New(f.Options)
}

func parseShard(text string) (record.Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, badIndex := strconv.Atoi(i)
	count, badCount := strconv.Atoi(n)
	if badIndex != nil || badCount != nil || index < 0 || index >= count || count > 10_000 {
		return record.Shard{}, errors.New("write I/N with I from 0 to N-1, such as 0/3; N is at most 10000")
	}
	return record.Shard{Index: index, Count: count}, nil
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("write a time with its zone, such as 2027-01-02T15:04:05Z")
	}
	return t, nil
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Func(name, fmt.Sprintf("%s (default %v)", usage, *into), func(text string) (err error) {
		*into, err = units.ParseDuration(text)
		return err
	})
}
