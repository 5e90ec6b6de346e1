// Command verify checks a built cachedrill from the outside. From the repository's root:
//
//	go run ./internal/verify SUITE [FLAGS] [REGEXP]
//
// REGEXP picks checks by name. The suites are:
//
//	bench      the HTTP generator's speed, beside wrk, hey, h2load and vegeta
//	proxy      the Redis proxy's speed and memory, beside twemproxy and toxiproxy
//	overhead   the CPU that a trivial mitigation appears to cost
//	validate   measurements whose right answer is known from theory, or from the servers
//	replay     the incident under thirteen seeds, against the post-mortem's figures
//	diagnosis  drills whose cause is known, under several seeds and scales
//	diagnosis-wire  the same, on services that are seen only through the proxies
//	audit      audits of services whose failures are known
//
// A suite is a list of checks. A check gets a harness (harness.go), which runs the
// binary and reads its record (result.go), and returns rows that set what was
// measured beside what was expected (row.go). The scenario files are embedded from
// scenarios/. The exit code is 1 if a check missed or could not be made, and 2 for
// bad usage or an interrupt.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const usage = "usage: verify bench|proxy|overhead|validate|replay|diagnosis|diagnosis-wire|audit [FLAGS] [REGEXP]"

// A check makes some runs and judges them. It may return rows and an error together.
type check struct {
	name    string
	measure func(*harness) ([]row, error)
}

type options struct {
	binary                 string
	clientCore, serverCore string // of bench
	distinctKeys           int    // of proxy
	out                    string // this and the rest, of diagnosis; the seed also of replay
	seed, jobs, port       int
	shopBinary, redis      string // of audit, which also has out, jobs and port
	rounds                 int
	// score, if set, counts the misses of a suite that allows some checks to fail.
	score func(io.Writer, []outcome) int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	missed, err := verify(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "verify:", err)
		os.Exit(2)
	}
	os.Exit(min(missed, 1))
}

// verify runs the checks that args choose, prints their table, and gives the number that missed.
func verify(ctx context.Context, args []string, out io.Writer) (missed int, err error) {
	if len(args) == 2 && args[0] == serveCommand {
		return 0, servePipelined(args[1])
	}
	if len(args) == 5 && args[0] == serveProxyCommand {
		return 0, serveProxy(ctx, args[1], args[2], args[3], args[4])
	}
	checks, o, err := parseArgs(args)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	outcomes := make([]outcome, len(checks))
	var group errgroup.Group
	group.SetLimit(max(o.jobs, 1))
	for i, c := range checks {
		group.Go(func() error {
			rows, err := runCheck(ctx, c, o)
			outcomes[i] = outcome{c.name, rows, err}
			return ctx.Err()
		})
	}
	err = group.Wait()
	outcomes = slices.DeleteFunc(outcomes, func(o outcome) bool { return errors.Is(o.err, context.Canceled) })
	missed = printOutcomes(out, outcomes)
	fmt.Fprintf(out, "\n%d of %d checks passed, in %v.\n",
		len(outcomes)-missed, len(checks), time.Since(began).Round(time.Second))
	if o.score != nil {
		missed = o.score(out, outcomes)
	}
	return missed, err
}

func parseArgs(args []string) (checks []check, o options, err error) {
	if len(args) == 0 {
		return nil, o, errors.New(usage)
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	flags.StringVar(&o.binary, "binary", "bin/cachedrill", "the cachedrill to run")
	switch args[0] {
	case "bench":
		flags.StringVar(&o.clientCore, "client-core", "0", "the core of the load generators")
		flags.StringVar(&o.serverCore, "server-core", "1", "the core of the server")
		checks = benchChecks()
	case "proxy":
		flags.IntVar(&o.distinctKeys, "keys", 100_000_000, "how many distinct keys to look up, for the memory")
		checks = proxyChecks()
	case "overhead":
		checks = []check{{"id-check", idCheckOverhead}}
	case "validate":
		checks = validateChecks()
	case "replay":
		flags.IntVar(&o.seed, "seed", 1, "the seed of the first run; each further run takes the next")
		checks = replayChecks()
	case "diagnosis":
		flags.StringVar(&o.out, "out", "", "keep the results in `DIR`, and judge those already there without a run")
		flags.IntVar(&o.seed, "seed", 101, "the seed of the first scale; each further scale takes the next")
		flags.IntVar(&o.jobs, "jobs", 1, "drills to run at once")
		checks = diagnosisChecks()
	case "diagnosis-wire":
		flags.StringVar(&o.out, "out", "", "keep the results in `DIR`, and judge those already there without a run")
		flags.IntVar(&o.seed, "seed", 101, "the seed of the first round; each further round takes the next")
		flags.IntVar(&o.jobs, "jobs", 1, "drills to run at once")
		flags.IntVar(&o.port, "port", 18200, "the first port to use; each job takes ten")
		checks, o.score = wireChecks(), scoreWire
	case "audit":
		flags.StringVar(&o.shopBinary, "shop", "bin/buggy-shop", "the built examples/buggy-shop")
		flags.StringVar(&o.redis, "redis", "auto", "the audits' throwaway Redis: auto, local, docker or embedded")
		flags.StringVar(&o.out, "out", "", "keep each audit's result and log in a new folder of `DIR`")
		flags.IntVar(&o.rounds, "rounds", 5, "audits of each bug; the sound shop gets four times as many")
		flags.IntVar(&o.jobs, "parallel", 2, "audits to run at once")
		flags.IntVar(&o.port, "port", 18600, "the first port to use; each audit takes ten")
	default:
		return nil, o, errors.New(usage)
	}
	if flags.Parse(args[1:]) != nil || flags.NArg() > 1 {
		return nil, o, errors.New(usage)
	}
	if args[0] == "audit" { // its checks depend on a flag
		if o.rounds < 1 {
			return nil, o, errors.New("-rounds must be at least 1")
		}
		checks = auditChecks(o.rounds)
	}
	pattern, err := regexp.Compile(flags.Arg(0))
	if err != nil {
		return nil, o, err
	}
	checks = slices.DeleteFunc(checks, func(c check) bool { return !pattern.MatchString(c.name) })
	if len(checks) == 0 {
		return nil, o, fmt.Errorf("no check's name matches %q", pattern)
	}
	return checks, o, nil
}
