package study

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// saturated is the share of a pool, or of the processors, at which it is full.
const saturated = 0.85

// judge says what the one run of a record shows.
func judge(rec *record.Record) finding.Run {
	run := &rec.Runs[0]
	judged, sound := verdict.JudgeRun(&rec.Header, run), soundness(rec)
	r := finding.Run{Seed: run.Seed, Outcome: finding.Invalid, Reasons: judged.Reasons}
	if judged.Overloaded || sound.Overloaded {
		r.Outcome, r.Limit = finding.Overloaded, finding.Machine
		return r
	}
	if sound.Verdict.Worse(verdict.Fail) {
		r.Reasons = sound.Reasons
		return r
	}

	var missed []verdict.Check
	var reasons, capped []string
	for _, c := range judged.Checks {
		switch {
		case verdict.CapExplains(&rec.Header, run, c):
			capped = append(capped, c.String()+verdict.CapAdvice)
		case c.Status == verdict.Missed, c.Status == verdict.NoData && unmet(rec.Variants[0], c):
			missed = append(missed, c)
			reasons = append(reasons, c.String())
		}
	}
	switch {
	case len(missed) > 0:
		r.Outcome, r.Reasons = finding.Missed, reasons
		r.Limit, r.Cause = blame(rec, missed)
	case len(capped) > 0:
		r.Outcome, r.Limit, r.Reasons = finding.Capped, finding.Cap, capped
	case run.Ending == record.Aborted && record.NewWindow(run.Intervals).Count(record.PoolWaits) > 0:
		r.Outcome, r.Limit, r.Reasons = finding.Capped, finding.Cap, []string{"an abort rule stopped the run" + verdict.CapAdvice}
	case sound.Verdict == verdict.Fail: // aborted, or nothing was answered
		r.Outcome, r.Limit, r.Reasons = finding.Missed, finding.Service, sound.Reasons
	case judged.Verdict == verdict.Fail:
		r.Outcome, r.Limit = finding.Missed, finding.Service
	case judged.Verdict == verdict.Pass: // a run that was not judged has met nothing
		r.Outcome = finding.Met
	}
	return r
}

// soundness judges a record's run without its expectations, so only on whether
// it is valid. One that lacks data must not hide another that was missed.
func soundness(rec *record.Record) verdict.Run {
	bare, variant := rec.Header, rec.Variants[0]
	variant.Expect = nil
	bare.Variants = []record.Variant{variant}
	return verdict.JudgeRun(&bare, &rec.Runs[0])
}

// unmet reports whether an expectation lacks data through the service's own
// doing: it had not recovered when the run ended, or has no local cache to hit.
func unmet(v record.Variant, c verdict.Check) bool {
	m := c.Expectation.Metric
	return c.FaultState != "" && c.FaultState != verdict.NotMeasured ||
		m == record.LocalHitRatio && v.DBConnections > 0 && !slices.Contains(v.Mitigations, "local_cache")
}

// blame says whether a valid run missed its goals through the service, or
// through the machine that the service shares with the generator.
func blame(rec *record.Record, missed []verdict.Check) (finding.Limit, string) {
	run, v := &rec.Runs[0], rec.Variants[0]
	i := slices.IndexFunc(missed, func(c verdict.Check) bool { return aboutAnswers(c.Expectation) })
	if i < 0 {
		availability := format.Of(record.NewWindow(run.Intervals), record.Availability)
		return finding.Service, "What broke is a budget, not the answers: availability was " + availability + " over that run."
	}
	c := missed[i]
	intervals := run.Between(c.From, c.Until)
	if c.Expectation.Metric.Kind() == record.OfFault {
		intervals = run.Between(c.From, rec.Duration)
	}
	w := record.NewWindow(intervals)
	if busy := peak(intervals, record.DBBusyTime); busy != nil && v.DBConnections > 0 && *busy/1e6 >= saturated*float64(v.DBConnections) {
		return finding.Service, fmt.Sprintf("The database was full: %s of its %d connections were busy in the worst second.",
			format.Number(min(*busy/1e6, float64(v.DBConnections))), v.DBConnections)
	}
	var cores float64
	for _, m := range []record.Metric{record.HarnessCPU, record.ServiceCPU, record.RedisCPU} {
		used, _ := w.Value(m)
		cores += used
	}
	if all := rec.Environment.Cores; all > 0 && cores >= saturated*float64(all) {
		return finding.Machine, fmt.Sprintf("The generator, the service and Redis used %s of this machine's %d cores, so more cores may hold more.", format.Number(cores), all)
	}
	// The generator's lag is part of every latency, so it alone can break a tight ceiling.
	if p, ok := c.Expectation.Metric.Percentile(); ok && c.Measured {
		if lag := w.Lag().Percentile(p); lag.Seconds() > c.Value/2 {
			return finding.Machine, fmt.Sprintf("The generator itself ran %s late at that percentile, over half of the latency.", format.Duration(lag))
		}
	}
	return finding.Service, ""
}

// peak is a count in the worst second.
func peak(intervals []record.Interval, m record.Metric) (highest *float64) {
	for w := range verdict.Windows(intervals, time.Second) {
		// Dividing by the measured part alone would make a short burst a whole second's rate.
		count, ok := w.Total(m)
		rate := float64(count) / w.Length.Seconds()
		if ok && (highest == nil || rate > *highest) {
			highest = &rate
		}
	}
	return highest
}

// figures describes some intervals of a record's run. Latency is that of the streams, if any are named.
func figures(rec *record.Record, intervals []record.Interval, streams []string) finding.Figures {
	indexes, _ := rec.StreamIndexes(streams)
	w := record.NewWindow(intervals)
	f := finding.Figures{
		Availability: measured(w.Value(record.Availability)), P99: measured(record.NewWindow(intervals, indexes...).Value("p99")),
		Errors: measured(w.Share(record.Failed, record.TimedOut, record.Wrong)), Degraded: measured(w.Share(record.Degraded)),
		DBPeak: peak(intervals, record.DBDemand), DBShedPeak: peak(intervals, record.DBShed),
		RedisMemory: measured(w.Value(record.RedisMemory)), ProcessMemory: measured(w.Value(record.ServiceMemory)),
	}
	f.P99TimedOut = format.AtTimeout(record.NewWindow(intervals, indexes...), "p99", rec.Timeout)
	if rec.Measures(record.Stale) {
		f.Stale = measured(w.Share(record.Stale))
	}
	if rec.Environment.InProcess() {
		f.ProcessMemory = measured(w.Value(record.HarnessMemory))
	}
	return f
}

func measured(v float64, ok bool) *float64 {
	if !ok {
		return nil
	}
	return &v
}
