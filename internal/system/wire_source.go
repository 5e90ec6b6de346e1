package system

import (
	"context"
	"slices"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
)

// A proxy that the service goes around, or whose traffic is encrypted, counts zeros, and those would
// meet any ceiling. So a proxy's figures stand only if it could read all that it carried, and some of
// that was the work that they count, done since the service became ready. Otherwise the server's own
// counters take over where there are any, and the other figures are retracted.

// The figures that each proxy gives.
var (
	redisWireFigures    = slices.Concat(keystats.Metrics, []record.Metric{record.RedisDownTime})
	databaseWireFigures = slices.Concat(sqlstats.Metrics, []record.Metric{record.DBDownTime, record.DBOverdue})
)

// wireStats is what keystats.Stats and sqlstats.Stats have in common.
type wireStats interface {
	Counts() map[record.Metric]int64
	Mark() map[record.Metric]int64
	Unreadable() string
	BeginMeasuring()
}

// A wireSource is the proxies in front of one server, as a source of figures.
type wireSource struct {
	server  string // as it is named in a sentence
	stats   wireStats
	nodes   func() []*chaos.Node
	figures []record.Metric // that it is the source of

	work             []record.Metric         // any of these shows that the service's work comes this way
	atStartup        map[record.Metric]int64 // the counts when the service was ready; migrations prove nothing
	unused           string                  // what to say if none does
	errors, downTime record.Metric
	overdue          func() int // gives db_overdue
	// awaitStragglers returns what the waits that were under way at the last reading add to it.
	awaitStragglers func() (counts map[record.Metric]int64, overdue int)

	// These are set only for Redis.
	checkWork func() error // fails if that work may all be health checks
	isOnlyWay bool         // the run started the server, so it has no other clients

	// fallback is those of figures that the server counts too, and fallbackSource describes its counters.
	fallback       []record.Metric
	fallbackSource string

	outages outageTracker // owned by read
}

// doubt says why the figures cannot be trusted so far, or is empty if they can.
func (w *wireSource) doubt() string {
	if reason := w.stats.Unreadable(); reason != "" {
		return "the traffic to " + w.server + " " + reason
	}
	counts := w.stats.Counts()
	if !slices.ContainsFunc(w.work, func(m record.Metric) bool { return counts[m] > w.atStartup[m] }) {
		return w.unused
	}
	if w.checkWork != nil {
		if err := w.checkWork(); err != nil {
			return err.Error()
		}
	}
	return ""
}

// withoutFallback lists the figures that no other source can give.
func (w *wireSource) withoutFallback() []record.Metric { return without(w.figures, w.fallback) }

func without(figures, unwanted []record.Metric) []record.Metric {
	return slices.DeleteFunc(slices.Clone(figures), func(m record.Metric) bool { return slices.Contains(unwanted, m) })
}

func (w *wireSource) probe() probe.Probe {
	return probe.Probe{Read: w.read, Withheld: w.withheld, Complete: w.addStragglers}
}

func (w *wireSource) withheld() []record.Metric {
	switch {
	case w.stats.Unreadable() != "":
		return w.figures
	case w.doubt() != "":
		return w.fallback
	}
	return nil
}

// addStragglers adds to a run's last reading the commands or queries that were still waiting when it was taken.
func (w *wireSource) addStragglers(last meter.Stats) {
	counts, overdue := w.awaitStragglers()
	for _, figure := range w.figures {
		if figure == record.DBOverdue {
			last.Gauges[figure] = max(last.Gauges[figure], float64(overdue))
		} else {
			last.Counts[figure] += counts[figure]
		}
	}
}

// replaces lists the server's own counts that are not wanted just now. It may be called on nil.
func (w *wireSource) replaces() []record.Metric {
	if w == nil || w.doubt() != "" {
		return nil
	}
	return w.fallback
}

// read counts a client that found no server as one error. What it would have sent is unknown, and a
// client that was refused or reset is not seen at all, so the errors are then only a lower bound.
func (w *wireSource) read(ctx context.Context) meter.Stats {
	w.outages.update(ctx, w.nodes())
	seen := w.stats.Mark()
	stats := meter.Stats{Counts: map[record.Metric]int64{}}
	for _, figure := range w.figures {
		switch figure {
		case w.errors:
			stats.Counts[figure] = seen[figure] + w.outages.failedDials
			stats.Breaks = map[record.Metric]int{figure: w.outages.refusals}
		case w.downTime:
			stats.Counts[figure] = w.outages.downTime.Microseconds()
		case record.DBOverdue:
			stats.Gauges = map[record.Metric]float64{figure: float64(w.overdue())}
		default:
			stats.Counts[figure] = seen[figure]
		}
	}
	return stats
}
