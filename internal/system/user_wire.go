package system

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/record"
)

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

			awaitStragglers: func() (map[record.Metric]int64, int) { return u.targets.Keys.AwaitStragglers(), 0 },

			checkWork: u.targets.RedisProxies.CheckLookups,
			outages:   outageTracker{succession: chaos.NewSuccession(u.targets)},
			isOnlyWay: u.ownRedis != nil,
		}
	}
	if u.targets.Statements != nil {
		u.databaseWire = &wireSource{
			server: "the database", stats: u.targets.Statements, figures: onWire(databaseWireFigures),
			nodes:  func() []*chaos.Node { return []*chaos.Node{u.targets.Database} },
			work:   []record.Metric{record.DBSent, record.DBWrites},
			unused: "no query on a table passed proxies.database, so the service may reach its database another way",
			errors: record.DBErrors, downTime: record.DBDownTime, overdue: u.targets.Statements.Overdue,

			awaitStragglers: u.targets.Statements.AwaitStragglers,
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
