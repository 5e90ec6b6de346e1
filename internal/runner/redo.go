package runner

import (
	"context"
	"fmt"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const (
	// maxRedos is how often a run is made again when the generator spoiled it.
	maxRedos = 2
	// farWorse is the factor by which two runs of one service do not differ by chance.
	farWorse = 4
	// fewRequests is a number of requests that one stall can delay all alike.
	fewRequests = 3
	// fewQueries is a number of database queries that is no stampede.
	fewQueries = 100
)

// An attempt is a run that was discarded, and why.
type attempt struct {
	intervals []record.Interval
	reason    string
}

// mayRedo reports whether a spoiled run is made again. Shards go by the clock,
// and so have no time for it.
func (e *experiment) mayRedo() bool { return e.Repeat > 1 && e.StartAt.IsZero() }

// runUntilValid makes a run, and makes it again if the generator alone made it
// invalid. Any other run stands, since a service that fails now and then must
// not get another try.
func (e *experiment) runUntilValid(ctx context.Context, v scenarios.Variant, repeat int) error {
	var earlier []attempt
	for {
		discarded, err := e.runOnce(ctx, v, repeat, earlier)
		if discarded == nil || err != nil {
			return err
		}
		fmt.Fprintln(e.Log, "  running it again, because", discarded.reason)
		earlier = append(earlier, *discarded)
	}
}

// discardOrKeep marks a run as one to make again, and returns it, or else lets it stand.
//
// A service in trouble can take the processor from the generator, and its run
// then looks spoiled. Only the next attempt shows what is normal for it. If that
// is far better, it is made invalid, so that it does not hide the bad one.
func discardOrKeep(h *record.Header, run *record.Run, earlier []attempt) *attempt {
	run.RemoveUnknown()
	judged := verdict.JudgeRun(h, run)
	if judged.Redo && len(earlier) < maxRedos {
		run.Redone = true
		return &attempt{intervals: run.Intervals, reason: judged.Reasons[0]}
	}
	if judged.Verdict == verdict.Fail {
		return nil // it hides nothing, and a failure says more than invalid would
	}
	for _, a := range earlier {
		if harm := unexplainedHarm(a.intervals, run.Intervals, h.Streams); harm != "" {
			run.Problems = append(run.Problems, "An attempt at this run was discarded because the generator fell "+
				"behind, but that does not explain "+harm+". The service may fail now and then.")
			break
		}
	}
	return nil
}

// unexplainedHarm says in what a discarded run was far worse than the one kept,
// beyond what its generator's lag could have caused.
func unexplainedHarm(discarded, kept []record.Interval, streams []string) string {
	// A stall holds up every stream, whichever had a request due in it.
	lag := record.NewWindow(discarded).Lag()
	for i, stream := range streams {
		discardedLatency, keptLatency := record.NewWindow(discarded, i).Latency(), record.NewWindow(kept, i).Latency()
		if keptLatency.IsZero() {
			continue
		}
		// A stall delays the requests that are due in it, and then those behind their
		// burst. So each latency is set against twice the lag of a higher percentile.
		for _, p := range []struct{ latency, lag float64 }{{50, 90}, {90, 99}, {99, 100}} {
			slow, normal := discardedLatency.Percentile(p.latency), keptLatency.Percentile(p.latency)
			// In a small stream a percentile rests on a few requests, which may have met the worst of the stall.
			if slower := float64(discardedLatency.Count()) * (100 - p.latency) / 100; slower < fewRequests {
				p.lag = 100
			}
			if slow-2*lag.Percentile(p.lag) > farWorse*normal {
				return fmt.Sprintf("its p%v of %s in %s, against %s in this run",
					p.latency, format.Duration(slow), stream, format.Duration(normal))
			}
		}
	}
	many, _ := record.NewWindow(discarded).Total(record.DBQueries)
	normal, measured := record.NewWindow(kept).Total(record.DBQueries)
	if measured && many > farWorse*normal+fewQueries {
		return fmt.Sprintf("its %s database queries, against %s in this run", format.Count(many), format.Count(normal))
	}
	return ""
}
