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

// saturatedShare is the share of a pool, or of the processors, at which it is full.
const saturatedShare = 0.85

// judge says what the one run of a record shows. The first of these that applies
// decides: the generator fell behind or the machine starved the service; the run is
// invalid; an objective was missed; the cap on connections may explain a miss or an
// abort; the run failed otherwise.
func judge(rec *record.Record) finding.Run {
	run := &rec.Runs[0]
	judged, valid := verdict.JudgeRun(&rec.Header, run), validity(rec)
	r := finding.Run{Seed: run.Seed, Outcome: finding.Invalid, Reasons: judged.Reasons}
	if judged.Overloaded || valid.Overloaded {
		r.Outcome, r.Limit = finding.Overloaded, finding.Machine
		return r
	}
	if valid.Verdict.Worse(verdict.Fail) {
		r.Reasons = valid.Reasons
		return r
	}

	var missed []verdict.Check
	var reasons, capped []string
	for _, c := range judged.Checks {
		switch {
		case verdict.CapExplains(&rec.Header, run, c):
			capped = append(capped, c.String()+verdict.CapAdvice)
		case c.Status == verdict.Missed, c.Status == verdict.NoData && lacksDataByFailing(rec.Variants[0], c):
			missed = append(missed, c)
			reasons = append(reasons, c.String())
		}
	}
	switch {
	case len(missed) > 0:
		r.Outcome, r.Reasons = finding.Missed, reasons
		r.Limit, r.Cause = findBottleneck(rec, missed)
	case len(capped) > 0:
		r.Outcome, r.Limit, r.Reasons = finding.Capped, finding.Cap, capped
	case run.Ending == record.Aborted && record.NewWindow(run.Intervals).Count(record.PoolWaits) > 0:
		r.Outcome, r.Limit = finding.Capped, finding.Cap
		r.Reasons = []string{"an abort rule stopped the run" + verdict.CapAdvice}
	case valid.Verdict == verdict.Fail: // aborted, or nothing was answered
		r.Outcome, r.Limit, r.Reasons = finding.Missed, finding.Service, valid.Reasons
	case judged.Verdict == verdict.Fail:
		r.Outcome, r.Limit = finding.Missed, finding.Service
	case judged.Verdict == verdict.Pass: // a run that was not judged has met nothing
		r.Outcome = finding.Met
	}
	return r
}

// validity judges a record's run without its expectations, so only on whether
// it is valid. One that lacks data must not hide another that was missed.
func validity(rec *record.Record) verdict.Run {
	header, variant := rec.Header, rec.Variants[0]
	variant.Expect = nil
	header.Variants = []record.Variant{variant}
	return verdict.JudgeRun(&header, &rec.Runs[0])
}

// lacksDataByFailing reports whether an expectation lacks data through the service's own
// doing: it had not recovered when the run ended, or has no local cache to hit.
func lacksDataByFailing(v record.Variant, c verdict.Check) bool {
	recoveryWasWatched := c.FaultState != "" && c.FaultState != verdict.NotMeasured
	hasNoLocalCache := v.DBConnections > 0 && !slices.Contains(v.Mitigations, "local_cache")
	return recoveryWasWatched || c.Expectation.Metric == record.LocalHitRatio && hasNoLocalCache
}

// findBottleneck says whether a valid run missed its objectives through the service, or
// through the machine that the service shares with the generator.
func findBottleneck(rec *record.Record, missed []verdict.Check) (_ finding.Limit, cause string) {
	run := &rec.Runs[0]
	i := slices.IndexFunc(missed, func(c verdict.Check) bool { return isAboutAnswers(c.Expectation) })
	if i < 0 {
		availability := format.Of(record.NewWindow(run.Intervals), record.Availability)
		return finding.Service, fmt.Sprintf(
			"What broke is a budget, not the answers: availability was %s over that run.", availability)
	}
	c := missed[i]
	intervals := run.Between(c.From, c.Until)
	if c.Expectation.Metric.Kind() == record.OfFault {
		intervals = run.Between(c.From, rec.Duration)
	}
	w := record.NewWindow(intervals)
	if cause := databaseBottleneck(rec, intervals); cause != "" {
		return finding.Service, cause
	}
	var cores float64
	for _, m := range []record.Metric{record.HarnessCPU, record.ServiceCPU, record.RedisCPU, record.DBCores} {
		used, _ := w.Value(m)
		cores += used
	}
	if all := rec.Environment.Cores; all > 0 && cores >= saturatedShare*float64(all) {
		return finding.Machine, fmt.Sprintf(
			"The generator, the service and its servers used %s of this machine's %d cores, so more cores may hold more.",
			format.Number(cores), all)
	}
	// The generator's lag is part of every latency, so it alone can break a tight ceiling.
	if p, ok := c.Expectation.Metric.Percentile(); ok && c.Measured {
		if lag := w.Lag().Percentile(p); lag.Seconds() > c.Value/2 {
			return finding.Machine, fmt.Sprintf(
				"The generator itself ran %s late at that percentile, over half of the latency.", format.Duration(lag))
		}
	}
	return finding.Service, ""
}

// databaseBottleneck says how the database was full in the worst second of some intervals, or is "" if it was not.
func databaseBottleneck(rec *record.Record, intervals []record.Interval) string {
	variant := rec.Variants[0]
	var cpu float64
	for w := range verdict.Windows(intervals, time.Second) {
		share, _ := w.Value(record.DBCPU)
		cpu = max(cpu, share)
	}
	if cpu >= saturatedShare {
		return fmt.Sprintf("The database was out of CPU: it used %s of its allowance in the worst second.",
			format.Percent(cpu))
	}
	const microsecondsPerSecond = 1e6
	busy := peakOf(intervals, rec.Interval, record.DBBusyTime).Rate / microsecondsPerSecond
	if connections := float64(variant.DBConnections); connections > 0 && busy >= saturatedShare*connections {
		return fmt.Sprintf("The database was full: %s of its %.0f connections were busy in the worst second.",
			format.Number(min(busy, connections)), connections)
	}
	return ""
}

// peakOf is a count's rate in the worst second of some intervals of a run. They need not be consecutive.
// If no stretch of them lasts a second, it is the rate over as long as the longest does.
func peakOf(intervals []record.Interval, interval time.Duration, m record.Metric) (peak verdict.Peak) {
	var stretches []record.Phase
	var longest time.Duration
	for i, in := range intervals {
		if i == 0 || in.From != intervals[i-1].Until() {
			stretches = append(stretches, record.Phase{From: in.From})
		}
		last := &stretches[len(stretches)-1]
		last.Until = in.Until()
		longest = max(longest, last.Until-last.From)
	}
	runs := []*record.Run{{Intervals: intervals}}
	for _, stretch := range stretches {
		p := verdict.PeakRate(runs, stretch, min(verdict.PeakLength(interval), longest), m)
		peak.Rate = max(peak.Rate, p.Rate)
		peak.Measured = peak.Measured || p.Measured
		peak.Partial = peak.Partial || p.Partial
	}
	return peak
}

// figures describes some intervals of a record's run. Latency is that of the streams, if any are named.
func figures(rec *record.Record, intervals []record.Interval, streams []string) finding.Figures {
	indexes, _ := rec.StreamIndexes(streams)
	w, ofStreams := record.NewWindow(intervals), record.NewWindow(intervals, indexes...)
	demand, shed := peakOf(intervals, rec.Interval, record.DBDemand), peakOf(intervals, rec.Interval, record.DBShed)
	f := finding.Figures{
		Availability: optional(w.Value(record.Availability)),
		P99:          optional(ofStreams.Value("p99")), P99TimedOut: format.AtTimeout(ofStreams, "p99", rec.Timeout),
		Errors:   optional(w.Share(record.Failed, record.TimedOut, record.Wrong)),
		Degraded: optional(w.Share(record.Degraded)),
		DBPeak:   optional(demand.Rate, demand.Measured), DBPeakPartial: demand.Measured && demand.Partial,
		DBShedPeak: optional(shed.Rate, shed.Measured), DBCPU: optional(w.Value(record.DBCPU)),
		RedisMemory: optional(w.Value(record.RedisMemory)), ProcessMemory: optional(w.Value(record.ServiceMemory)),
	}
	if rec.Measures(record.Stale) {
		f.Stale = optional(w.Share(record.Stale))
	}
	if rec.Environment.InProcess() {
		f.ProcessMemory = optional(w.Value(record.HarnessMemory))
	}
	return f
}

func optional(v float64, ok bool) *float64 {
	if !ok {
		return nil
	}
	return &v
}
