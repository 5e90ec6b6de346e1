package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

var (
	scraper    = change{4, 18, func(s *state) { s.absent = 0.4 }}
	bestSeller = change{6, 8, func(s *state) { s.hot = 0.25 }}
	batch      = change{10, 11, func(s *state) { s.expired = 0.5 }}
	reloading  = change{10, 14, func(s *state) { s.many = 0.3 }}
	redisDown  = change{15, 17, func(s *state) { s.redisUnreachable = true }}
)

func always(to func(*state)) change { return change{0, 20, to} }
func later(to func(*state)) change  { return change{10, 14, to} }

type want struct {
	kind        Kind
	from, until float64
	says        string
}

func check(t *testing.T, intervals []record.Interval, wants ...want) []Episode {
	t.Helper()
	episodes := Diagnose(intervals).Episodes
	near := func(d time.Duration, seconds float64) bool {
		return (d - time.Duration(seconds*1e9)).Abs() <= 500*time.Millisecond
	}
	if !slices.EqualFunc(episodes, wants, func(e Episode, w want) bool {
		return e.Kind == w.kind && near(e.From, w.from) && near(e.Until, w.until) &&
			strings.Contains(strings.Join(e.Evidence, " "), w.says)
	}) {
		t.Fatalf("in intervals of %v with %d requests:\ngot  %+v\nwant %+v", intervals[0].Length,
			record.NewWindow(intervals).Count(record.Offered), episodes, wants)
	}
	return episodes
}

func TestCausesAtAnyScaleAndInterval(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		wants   []want
	}{
		"dead links":   {},
		"steady churn": {changes: []change{always(func(s *state) { s.many, s.expired = 0.07, 0.1 })}},
		"writes":       {changes: []change{later(func(s *state) { s.many, s.written = 0.07, 0.07 })}},
		"warm-up":      {changes: []change{{0, 3, func(s *state) { s.load, s.warming = 0, 0.1 }}}},
		"scraper":      {[]change{scraper}, []want{{Penetration, 4, 18, "do not repeat"}}},
		"one absent key is no breakdown": {
			[]change{later(func(s *state) { s.repeatedAbsent = 0.4 })}, []want{{Penetration, 10, 14, "The keys repeat"}},
		},
		"best-seller": {[]change{bestSeller}, []want{{Breakdown, 6, 8, "One key"}}},
		"batch":       {[]change{batch, reloading}, []want{{Avalanche, 10, 14, "against 0/s"}}},
		"outage":      {[]change{redisDown}, []want{{Outage, 15, 17, "100% of Redis lookups"}}},
		"flush":       {[]change{reloading}, []want{{ColdCache, 10, 14, "No key expired"}}},
		"cold start": {
			[]change{{0, 3, func(s *state) { s.many = 0.5 }}}, []want{{ColdCache, 0, 3, "from the start"}},
		},
		"empty after an outage": {
			[]change{redisDown, {17, 20, func(s *state) { s.many = 0.5 }}},
			[]want{{Outage, 15, 17, ""}, {ColdCache, 17, 20, "follows an outage"}},
		},
		"all four": {
			[]change{scraper, bestSeller, batch, reloading, redisDown},
			[]want{{Penetration, 4, 18, ""}, {Breakdown, 6, 8, ""}, {Avalanche, 10, 14, ""}, {Outage, 15, 17, ""}},
		},
		"eviction": {
			[]change{reloading, later(func(s *state) { s.evicted = 0.3 })}, []want{{Other, 10, 14, "Redis evicted"}},
		},
		"slow database": {
			[]change{always(func(s *state) { s.many, s.expired = 0.02, 0.02 }), later(func(s *state) { s.dbSlow = true })},
			[]want{{SlowDatabase, 10, 14, "took 500 ms, against 10 ms"}},
		},
		"slow database behind traffic that is never cached": {
			[]change{always(func(s *state) { s.many = 0.07 }), later(func(s *state) { s.dbSlow = true })},
			[]want{{SlowDatabase, 10, 14, "took 500 ms, against 10 ms"}},
		},
		"dead database": {
			[]change{always(func(s *state) { s.many, s.expired = 0.02, 0.02 }), later(func(s *state) { s.dbFails = true })},
			[]want{{Other, 10, 14, "database failed 100%"}},
		},
		"slow Redis soon after an outage": {
			[]change{{2, 4, func(s *state) { s.redisUnreachable = true }}, {6, 9, func(s *state) { s.stalled = true }}},
			[]want{{Outage, 2, 4, ""}, {Other, 6, 9, ""}},
		},
		"overload": {
			[]change{later(func(s *state) { s.load = 30 }), later(func(s *state) { s.absent = 0.018 })},
			[]want{{Other, 10, 14, "Load was"}},
		},
		"slow Redis": {[]change{later(func(s *state) { s.stalled = true })}, []want{{Other, 10, 14, "do not say which"}}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, rate := range []float64{4_000, 100_000} {
				for _, interval := range []time.Duration{50 * time.Millisecond, 250 * time.Millisecond, time.Second} {
					check(t, simulate(rate, interval, c.changes...), c.wants...)
				}
			}
		})
	}
}

func TestBriefHerdShowsInALongInterval(t *testing.T) {
	check(t, simulate(50_000, 10*time.Second, change{13, 13.2, func(s *state) { s.hot = 0.6 }}),
		want{Breakdown, 10, 20, "One key"})
}

func TestQueriesLeftOverFromAHerdAreNoColdCache(t *testing.T) {
	intervals := simulate(50_000, 250*time.Millisecond, scraper, bestSeller)
	intervals[32].Counts[record.DBNotFound] /= 2
	check(t, intervals, want{Penetration, 4, 18, ""}, want{Breakdown, 6, 8, ""})
}

func TestServerCountersAloneNameNothing(t *testing.T) {
	for _, c := range []struct {
		changes     []change
		from, until float64
		suspect     Kind
		not         Kind
	}{
		{[]change{scraper}, 4, 18, Penetration, Avalanche},
		{[]change{bestSeller}, 6, 8, Breakdown, Avalanche},
		{[]change{batch, reloading}, 10, 14, Avalanche, Outage},
		{[]change{redisDown}, 15, 17, Outage, Breakdown},
	} {
		intervals := keep(simulate(5_000, time.Second, c.changes...), record.RedisHits, record.RedisMisses,
			record.RedisExpired, record.DBQueries)
		e := check(t, intervals, want{Undetermined, c.from, c.until, ""})[0]
		if !slices.Contains(e.Suspects, c.suspect) || slices.Contains(e.Suspects, c.not) {
			t.Errorf("want %s and not %s among %v", c.suspect, c.not, e.Suspects)
		}
	}
	check(t, keep(simulate(5_000, time.Second), record.RedisHits, record.RedisMisses, record.RedisExpired,
		record.DBQueries))
}

func TestOutcomesAloneNameNothing(t *testing.T) {
	intervals := keep(simulate(5_000, time.Second, redisDown))
	e := check(t, intervals, want{Undetermined, 15, 17, "does not say why"})[0]
	missing := Diagnose(intervals).Missing
	if e.Suspects != nil || len(e.Mitigations(nil)) > 0 || !slices.Contains(missing, record.RedisErrors) {
		t.Errorf("got %+v, missing %v", e, missing)
	}
	if lost := record.NewWindow(intervals).Count(record.TimedOut); e.Lost != lost || e.Slow != 0 {
		t.Errorf("%d lost and %d slow, want %d and 0", e.Lost, e.Slow, lost)
	}
}

func TestAvalancheNeedsTheCountOfExpiredKeys(t *testing.T) {
	intervals := simulate(5_000, time.Second, batch, reloading)
	for _, in := range intervals {
		delete(in.Counts, record.RedisExpired)
	}
	check(t, intervals, want{Undetermined, 10, 14, "Without redis_expired"})
}

func TestGeneratorLagIsNotHarm(t *testing.T) {
	intervals := simulate(5_000, time.Second)
	stream := &intervals[7].Streams[0]
	stream.Latency = record.HistogramOf(map[time.Duration]int64{300 * time.Millisecond: stream.Counts[record.Offered]})
	check(t, intervals, want{Other, 7, 8, "Neither misses nor"})
	stream.Lag = stream.Latency
	check(t, intervals)
}

func TestMitigations(t *testing.T) {
	random := Diagnose(simulate(5_000, time.Second, scraper)).Episodes[0]
	repeated := Diagnose(simulate(5_000, time.Second, later(func(s *state) { s.repeatedAbsent = 0.4 }))).Episodes[0]
	for want, got := range map[string][]string{
		"bloom id_check":            random.Mitigations(nil),
		"bloom":                     random.Mitigations([]string{"id_check", "breaker"}),
		"null_cache bloom id_check": repeated.Mitigations(nil),
	} {
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestNoTraffic(t *testing.T) {
	if episodes := Diagnose(nil).Episodes; episodes != nil {
		t.Errorf("got %+v", episodes)
	}
	check(t, simulate(0, time.Second))
}

func TestAFewMissesAreAColdCacheOnlyIfMissesRose(t *testing.T) {
	// The dead links stop as the load rises, so the keys that are seldom asked for are all that miss.
	sale := change{5, 20, func(s *state) { s.load, s.absent, s.many = 6, 0, 0.002 }}
	stall := change{5, 8, func(s *state) { s.stalled = true }}
	newKeys := change{5, 8, func(s *state) { s.load, s.many = 6, 0.035 }}
	for _, interval := range []time.Duration{50 * time.Millisecond, time.Second} {
		check(t, simulate(50_000, interval, sale, stall), want{Other, 5, 8, ""})
		check(t, simulate(50_000, interval, newKeys), want{ColdCache, 5, 8, "No key expired"})
	}
}

func TestTwoQueriesAmongShedReadsAreNoStampede(t *testing.T) {
	const interval = 100 * time.Millisecond
	// In each of these intervals the service sheds all but eight reads, of which some are for one key.
	shedding := func(from, until int, hottest int64) []Episode {
		intervals := simulate(30_000, interval, scraper)
		for _, in := range intervals[from:until] {
			in.Counts[record.DBShed] = in.Counts[record.DBDemand] - 8
			in.Counts[record.DBDemand], in.Counts[record.DBQueries] = 8, 8
			in.Counts[record.DBHottest], in.Counts[record.DBDistinct] = hottest, 8-hottest+1
			in.Counts[record.DBNotFound] = 8 - hottest
		}
		return Diagnose(intervals).Episodes
	}
	isStampede := func(e Episode) bool { return e.Kind == Breakdown }
	if episodes := shedding(100, 103, 2); slices.ContainsFunc(episodes, isStampede) {
		t.Errorf("six queries made a stampede: %+v", episodes)
	}
	if episodes := shedding(100, 130, 4); !slices.ContainsFunc(episodes, isStampede) {
		t.Errorf("half of all queries for three seconds made no stampede: %+v", episodes)
	}
}

func TestAFewDeadLinksInASmallSampleAreNoPenetration(t *testing.T) {
	intervals := simulate(1_000, 250*time.Millisecond, batch, change{10, 14, func(s *state) { s.many = 0.9 }})
	// As the misses begin, few of their queries have run, and five of those happen to find nothing.
	intervals[40].Counts[record.DBQueries], intervals[40].Counts[record.DBNotFound] = 50, 5
	check(t, intervals, want{Avalanche, 10, 14, ""})
}
