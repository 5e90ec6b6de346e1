package diagnose

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A wireState is what the proxies see of a made-up service. Counts are for each request.
type wireState struct {
	rate float64

	hits, neverFilled, queries, noRow float64 // of every request
	absent, filtered                  float64 // 404s that reach the database, and that do not
	repeatedAbsent, absentAsOK        float64
	hot, sharedHot                    float64 // a herd on one key; each rebuilds it, or all share one rebuild
	expired, lost, uncached           float64 // keys that miss once and are filled
	expiredInRedis, evicted           float64

	redisWait, dbWait         time.Duration
	refusing, silent, starved bool
	timingOut                 bool
}

// A shop makes one lookup. A wiki makes many, and some of its lookups and queries always find nothing.
var (
	shop = wireState{rate: 300, hits: 1, uncached: 0.05, absent: 0.01, redisWait: 2e5, dbWait: 1e6}
	wiki = wireState{rate: 12, hits: 25, neverFilled: 2, queries: 5, noRow: 4, expired: 0.1, redisWait: 2e5, dbWait: 1e6}
)

type wireChange struct {
	from, until int
	to          func(*wireState)
}

// simulateWire makes 16 intervals of a second.
func simulateWire(usual wireState, seed uint64, changes ...wireChange) (intervals []record.Interval) {
	random := rand.New(rand.NewPCG(seed, 1))
	for second := range 16 {
		s := usual
		for _, change := range changes {
			if change.from <= second && second < change.until {
				change.to(&s)
			}
		}
		in := s.interval(random)
		in.From, in.Length = time.Duration(second)*time.Second, time.Second
		intervals = append(intervals, in)
	}
	return intervals
}

func (s wireState) interval(random *rand.Rand) record.Interval {
	requests := max(poisson(random, s.rate), 1)
	draw := func(each float64) int64 { return poisson(random, each*float64(requests)) }
	always := func(each float64) int64 { return int64(math.Round(each * float64(requests))) }
	newAbsent, repeated, absentAsOK := draw(s.absent), draw(s.repeatedAbsent), draw(s.absentAsOK)
	hot, shared := draw(s.hot), draw(s.sharedHot)
	expired, lost, uncached := draw(s.expired), draw(s.lost), draw(s.uncached)
	absent, fills := newAbsent+repeated+absentAsOK, hot+expired+lost+uncached
	misses := always(s.neverFilled) + absent + shared + fills
	queries, replies := always(s.queries)+absent+fills, always(s.hits)+misses+fills
	c := map[record.Metric]int64{
		record.RedisHits: always(s.hits), record.RedisMisses: misses, record.RedisErrors: 0, record.RedisDownTime: 0,
		record.RepeatMisses: always(s.neverFilled) + repeated + hot + shared,
		record.HerdMisses:   hot + shared, record.HottestMisses: hot + shared,
		record.ExpiredMisses: expired, record.LostMisses: lost, record.Fills: fills, record.RepeatFills: hot,
		record.RedisReplies: replies, record.RedisWaitTime: replies * s.redisWait.Microseconds(),
	}
	if s.refusing || s.silent {
		for m := range c {
			c[m] = 0
		}
	}
	if s.refusing {
		c[record.RedisDownTime] = 1e6
		delete(c, record.RedisErrors)
	}
	c[record.RedisExpired], c[record.RedisEvicted] = draw(s.expiredInRedis), draw(s.evicted)
	c[record.DBSent], c[record.DBQueries], c[record.DBReplies], c[record.DBErrors] = queries, queries, queries, 0
	c[record.DBNotFound], c[record.DBWaitTime] = draw(s.noRow)+absent, queries*s.dbWait.Microseconds()
	c[record.DBDistinct], c[record.DBHottest] = newAbsent+absentAsOK+fills-hot, max(hot, draw(s.queries/5))

	outcomes := map[record.Metric]int64{
		record.Offered: requests, record.Completed: requests,
		record.NotFound: min(newAbsent+repeated+draw(s.filtered), requests),
	}
	if s.timingOut {
		outcomes[record.TimedOut] = requests
	}
	idle := 1.0
	if s.starved {
		idle = 0
	}
	quick := record.HistogramOf(map[time.Duration]int64{time.Millisecond: 1})
	return record.Interval{
		Counts: c, Gauges: map[record.Metric]float64{record.MachineIdle: idle},
		Streams: []record.Stream{{Counts: outcomes, Latency: quick}},
	}
}

// during makes one change, from 6 s to 10 s.
func during(to func(*wireState)) []wireChange { return []wireChange{{6, 10, to}} }

func TestCausesOnTheWire(t *testing.T) {
	const ms = time.Millisecond
	named := func(kind Kind, says string) []want { return []want{{kind, 6, 10, says}} }
	flush := func(s *wireState) { s.lost, s.noRow = s.hits/3, 2*s.noRow }
	for name, c := range map[string]struct {
		changes []wireChange
		wants   []want
	}{
		"healthy":      {},
		"steady churn": {changes: []wireChange{{0, 16, func(s *wireState) { s.expired = s.hits / 5 }}}},
		"absent keys":  {during(func(s *wireState) { s.absent = 0.9 }), named(Penetration, "do not repeat")},
		"the same absent keys": {
			during(func(s *wireState) { s.repeatedAbsent = 0.9 }), named(Penetration, "The keys repeat"),
		},
		"stampede":                    {during(func(s *wireState) { s.hot = 1 }), named(Breakdown, "One key")},
		"a herd that shares rebuilds": {changes: during(func(s *wireState) { s.sharedHot = 1 })},
		"mass expiry":                 {during(func(s *wireState) { s.expired = s.hits / 3 }), named(Avalanche, "expired")},
		"keys expired by another": {
			append(during(flush), wireChange{6, 7, func(s *wireState) { s.expiredInRedis = s.hits }}), named(Avalanche, ""),
		},
		"flush":    {during(flush), named(ColdCache, "no avalanche")},
		"eviction": {changes: during(func(s *wireState) { s.lost, s.evicted = s.hits/3, s.hits/3 })},
		"cold start": {
			[]wireChange{{0, 3, func(s *wireState) { s.uncached = s.hits }}}, []want{{ColdCache, 0, 3, "from the start"}},
		},
		"dead Redis": {during(func(s *wireState) { s.refusing = true }), named(Outage, "refused connections for 4 s")},
		"silent Redis": {
			append(during(func(s *wireState) { s.silent, s.timingOut = true, true }),
				wireChange{10, 11, func(s *wireState) { s.redisWait = 200 * ms }}),
			named(Outage, "no reply for 4 s"),
		},
		"slow Redis":    {during(func(s *wireState) { s.redisWait = 40 * ms }), named(SlowRedis, "40 ms, against 0.2 ms")},
		"slow database": {during(func(s *wireState) { s.dbWait = 40 * ms }), named(SlowDatabase, "40 ms, against 1 ms")},
		"a pause":       {changes: []wireChange{{6, 7, func(s *wireState) { s.redisWait = 40 * ms }}}},
		"a starved machine": {
			changes: during(func(s *wireState) { s.starved, s.redisWait, s.dbWait = true, 40*ms, 45*ms }),
		},
		"slow Redis on a starved machine": {
			during(func(s *wireState) { s.starved, s.redisWait, s.dbWait = true, 90*ms, 9*ms }), named(SlowRedis, ""),
		},
		"a database that a flush slows": {
			append(during(flush), during(func(s *wireState) { s.dbWait = 40 * ms })...), named(ColdCache, "A query took 40 ms"),
		},
		"harm from elsewhere": {during(func(s *wireState) { s.timingOut = true }), named(Other, "another dependency")},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(3) {
				check(t, simulateWire(shop, seed, c.changes...), c.wants...)
				check(t, simulateWire(wiki, seed, c.changes...), c.wants...)
			}
		})
	}
}

func TestAbsentKeysMustReachTheDatabase(t *testing.T) {
	check(t, simulateWire(shop, 1, during(func(s *wireState) { s.filtered = 0.5 })...))
	check(t, simulateWire(shop, 1, during(func(s *wireState) { s.absentAsOK = 0.5 })...), want{Penetration, 6, 10, ""})
	check(t, simulateWire(shop, 1, wireChange{0, 16, func(s *wireState) { s.absent = 0.5 }}), want{Penetration, 0, 16, ""})
}

func TestADatabaseThatSlowsLongAfterAScraperBegan(t *testing.T) {
	scraper := wireChange{0, 16, func(s *wireState) { s.absent = 0.5 }}
	slower := wireChange{8, 12, func(s *wireState) { s.dbWait = 40 * time.Millisecond }}
	check(t, simulateWire(shop, 1, scraper, slower), want{Penetration, 0, 16, ""}, want{SlowDatabase, 8, 12, ""})
}

func TestAnOutageEndsAtTheFailover(t *testing.T) {
	intervals := simulateWire(shop, 1, during(func(s *wireState) { s.refusing = true })...)
	for _, in := range intervals[10:] {
		in.Counts[record.RedisDownTime] = 1e6
	}
	for _, in := range intervals[6:10] { // from a Sentinel, which is asked again and again
		in.Counts[record.RedisReplies] = intervals[0].Counts[record.RedisReplies]
	}
	check(t, intervals, want{Outage, 6, 10, "for 4 s"})
}

func TestTheRedisProxyAloneNamesTheFailuresOfACache(t *testing.T) {
	for kind, to := range map[Kind]func(*wireState){
		Penetration: func(s *wireState) { s.absent = 0.5 },
		Breakdown:   func(s *wireState) { s.hot = 0.5 },
		Avalanche:   func(s *wireState) { s.expired = 0.5 },
		ColdCache:   func(s *wireState) { s.lost = 0.5 },
		Other:       func(s *wireState) { s.dbWait, s.timingOut = time.Second, true },
	} {
		intervals := simulateWire(shop, 1, during(to)...)
		blind(intervals, record.DBSent, record.DBQueries, record.DBReplies, record.DBErrors, record.DBNotFound,
			record.DBWaitTime, record.DBDistinct, record.DBHottest, record.RedisExpired, record.RedisEvicted)
		check(t, intervals, want{kind, 6, 10, ""})
		if missing := Diagnose(intervals).Missing; len(missing) != 1 || missing[0] != record.DBWaitTime {
			t.Errorf("missing %v", missing)
		}
	}
}
