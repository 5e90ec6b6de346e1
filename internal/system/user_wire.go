package system

import (
	"context"
	"fmt"
	"slices"
	"time"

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

	// These are set only for Redis.
	checkWork  func() error      // fails if that work may all be health checks
	succession *chaos.Succession // tells a dead node that no longer matters
	isOnlyWay  bool              // the run started the server, so it has no other clients

	// fallback is those of figures that the server counts too, and fallbackSource describes its counters.
	fallback       []record.Metric
	fallbackSource string

	// Owned by read:
	lastFailedDials int64
	lastResets      uint64
	lastDownTime    time.Duration
	timeCut         map[*chaos.Node]time.Duration
	refusals        int // how many readings have found that clients were turned away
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
	return probe.Probe{Read: w.read, Withheld: func() []record.Metric {
		switch {
		case w.stats.Unreadable() != "":
			return w.figures
		case w.doubt() != "":
			return w.fallback
		}
		return nil
	}}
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
	var failedDials int64
	var resets uint64
	var longestCut time.Duration // since the last reading; nodes that are down together count once
	var isCut bool
	if w.timeCut == nil {
		w.timeCut = map[*chaos.Node]time.Duration{}
	}
	for _, node := range w.nodes() {
		failedDials += node.Proxy.FailedDials()
		resets += node.Proxy.Resets()
		timeCut := node.Proxy.TimeCut()
		if timeCut > w.timeCut[node] && (node.IsEntry() || node.Worked()) { // an idle replica's death is no outage
			isCut = true
			if !w.succession.IsReplaced(node) { // nor is an old primary's, though a client may still be trying it
				longestCut = max(longestCut, timeCut-w.timeCut[node])
			}
		}
		w.timeCut[node] = timeCut
	}
	if isCut {
		w.succession.Update(ctx)
	}
	downTime := w.lastDownTime + longestCut
	if failedDials != w.lastFailedDials || resets != w.lastResets || isCut {
		w.refusals++
	}
	w.lastFailedDials, w.lastResets, w.lastDownTime = failedDials, resets, downTime

	seen := w.stats.Counts()
	stats := meter.Stats{Counts: map[record.Metric]int64{}}
	for _, figure := range w.figures {
		switch figure {
		case w.errors:
			stats.Counts[figure] = seen[figure] + failedDials
			stats.Breaks = map[record.Metric]int{figure: w.refusals}
		case w.downTime:
			stats.Counts[figure] = downTime.Microseconds()
		case record.DBOverdue:
			stats.Gauges = map[record.Metric]float64{figure: float64(w.overdue())}
		default:
			stats.Counts[figure] = seen[figure]
		}
	}
	return stats
}

// newWireSources sets u.redisWire and u.databaseWire, for the servers that have proxies.
func (u *userService) newWireSources() {
	sources := u.sources()
	onWire := func(figures []record.Metric) []record.Metric {
		hasOtherSource := func(m record.Metric) bool { return sources[m] != record.WireSource }
		return slices.DeleteFunc(slices.Clone(figures), hasOtherSource)
	}
	if u.targets.Keys != nil {
		u.redisWire = &wireSource{
			server: "Redis", stats: u.targets.Keys, figures: onWire(redisWireFigures),
			nodes:  u.targets.RedisNodes,
			work:   []record.Metric{record.RedisHits, record.RedisMisses, record.RedisErrors},
			unused: "no cache lookup passed proxies.redis, so the service may reach its cache another way",
			errors: record.RedisErrors, downTime: record.RedisDownTime,

			checkWork:  u.targets.RedisProxies.CheckLookups,
			succession: chaos.NewSuccession(u.targets),
			isOnlyWay:  u.ownRedis != nil,
		}
	}
	if u.targets.Statements != nil {
		u.databaseWire = &wireSource{
			server: "the database", stats: u.targets.Statements, figures: onWire(databaseWireFigures),
			nodes:  func() []*chaos.Node { return []*chaos.Node{u.targets.Database} },
			work:   []record.Metric{record.DBSent, record.DBWrites},
			unused: "no query on a table passed proxies.database, so the service may reach its database another way",
			errors: record.DBErrors, downTime: record.DBDownTime, overdue: u.targets.Statements.Overdue,
		}
	}
	for _, w := range u.wireSources() {
		w.atStartup = w.stats.Counts()
	}
}

func (u *userService) wireSources() []*wireSource {
	return slices.DeleteFunc([]*wireSource{u.redisWire, u.databaseWire}, func(w *wireSource) bool { return w == nil })
}

// probeWire adds the proxies' probes. It refuses a rule whose traffic is unreadable already, and stops
// the run as soon as an abort rule's becomes so.
func (u *userService) probeWire() error {
	for _, w := range u.wireSources() {
		u.probes = append(u.probes, w.probe())
		unmeasured := func() reasons {
			if w.stats.Unreadable() == "" {
				return nil
			}
			return describeAll(w.withoutFallback(), w.doubt())
		}
		if err := checkRules(u.scenario, u.variant, unmeasured()); err != nil {
			return err
		}
		u.health = append(u.health, func() error { return checkAbortRules(u.scenario, u.variant, unmeasured()) })
	}
	return nil
}

// Arm has the profiles begin at t=0.
func (u *userService) Arm(_ context.Context, t0 time.Time) error {
	for _, w := range u.wireSources() {
		timer := time.AfterFunc(time.Until(t0), w.stats.BeginMeasuring)
		u.onClose(func() { timer.Stop() })
	}
	return nil
}

// finishWire gives the profile of each server whose figures stand, and takes back the others' figures.
func (u *userService) finishWire() {
	if u.redisWire != nil && u.confirm(u.redisWire) {
		u.remarks.Wire.Cache = u.targets.Keys.Profile(u.suppliedKeys())
	}
	if u.databaseWire != nil && u.confirm(u.databaseWire) {
		u.remarks.Wire.Database = u.targets.Statements.Profile()
	}
}

// confirm reports whether a source's figures stand. If not, it says why and what replaces them.
func (u *userService) confirm(w *wireSource) bool {
	doubt := w.doubt()
	if doubt == "" {
		return true
	}
	u.addNote(fmt.Sprintf("The wire to %s gave no figures: %s.", w.server, doubt))
	// The counters of a server that the service never used are zeros too.
	if w.isOnlyWay && !slices.ContainsFunc(w.nodes(), (*chaos.Node).Worked) {
		u.markUnknown(w.figures)
		return false
	}
	if u.remarks.Sources == nil {
		u.remarks.Sources = map[string]string{}
	}
	for _, figure := range w.fallback {
		if slices.Contains(headlineFigures, figure) {
			u.remarks.Sources[string(figure)] = w.fallbackSource
		}
	}
	if len(w.fallback) > 0 {
		u.addNote("Hits and misses come from " + w.fallbackSource + ".")
	}
	u.markUnknown(w.withoutFallback())
	return false
}

// suppliedKeys returns a test of whether the scenario's traffic asks for a key. It knows only the
// popular ones, which is enough to name hot keys.
func (u *userService) suppliedKeys() func(string) bool {
	plan := u.run.Plan
	keys, _ := plan.PopularKeys(keystats.MaxHottest, 0, plan.Duration) // with none, no key is shown
	keys = append(keys, keystats.WordsOfURL(u.target.URL)...)
	slices.Sort(keys)
	return func(key string) bool {
		_, found := slices.BinarySearch(keys, key)
		return found
	}
}
