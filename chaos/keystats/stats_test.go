package keystats

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const ms = time.Millisecond

// A service feeds Stats one event at a time, on a clock of its own.
type service struct {
	*Stats
	clock      time.Time
	connection uint64
	wait       time.Duration
}

func newService() *service { return serviceWith(1 << 14) }

func serviceWith(slots int) *service {
	return &service{Stats: newStats(slots), clock: time.Unix(1e9, 0), connection: 1, wait: ms / 10}
}

func (s *service) send(events ...Event) {
	n := int64(len(events))
	s.Observe(&Batch{At: s.clock, Connection: s.connection, Events: events, Commands: n, Waits: []Wait{{s.wait, n}}})
}

func (s *service) sleep(d time.Duration) { s.clock = s.clock.Add(d) }

// do sends each event in turn, 10 ms apart.
func (s *service) do(events ...Event) {
	for _, e := range events {
		s.sleep(10 * ms)
		s.send(e)
	}
}

func on(op Op, key string) Event { return Event{Op: op, Key: []byte(key)} }
func hit(key string) Event       { return Event{Op: Hit, Key: []byte(key), Size: 500} }
func miss(key string) Event      { return on(Miss, key) }

func set(key string, ttl time.Duration) Event {
	return Event{Op: Write, Key: []byte(key), Size: 500, TTL: ttl, Lifetime: ttl}
}

func add(key string, size int64) Event {
	return Event{Op: Add, Key: []byte(key), Size: size, TTL: time.Minute, Lifetime: time.Minute}
}

func expire(key string, ttl time.Duration) Event {
	return Event{Op: SetTTL, Key: []byte(key), TTL: ttl, Lifetime: ttl}
}

func product(i int) string { return fmt.Sprint("product:", i) }

func (s *service) row(t *testing.T, pattern string) record.KeyPattern {
	t.Helper()
	rows := s.Profile(nil).Patterns
	i := slices.IndexFunc(rows, func(r record.KeyPattern) bool { return r.Pattern == pattern })
	if i < 0 {
		t.Fatalf("no row for %q in %v", pattern, s.patternTexts())
	}
	return rows[i]
}

func (s *service) patternTexts() (texts []string) {
	for _, row := range s.Profile(nil).Patterns {
		texts = append(texts, row.Pattern)
	}
	return texts
}

type counts = map[record.Metric]int64

func TestMissesAndFillsAreExplained(t *testing.T) {
	const k = "product:1"
	for name, test := range map[string]struct {
		play func(*service)
		want counts
	}{
		"a cold key": {
			func(s *service) { s.do(miss(k), set(k, time.Hour), hit(k), on(Failure, k)) },
			counts{record.RedisMisses: 1, record.Fills: 1, record.RedisHits: 1, record.RedisErrors: 1},
		},
		"an absent key": {
			func(s *service) { s.do(miss(k), miss(k), miss(k)) },
			counts{record.RedisMisses: 3, record.RepeatMisses: 2},
		},
		"a stampede": {
			func(s *service) {
				s.do(set(k, 5*ms), miss(k), miss(k), miss(k), set(k, time.Hour), set(k, time.Hour), set(k, time.Hour))
				s.do(set(k, time.Hour)) // one more than missed, so an update
			},
			counts{
				record.RedisMisses: 3, record.ExpiredMisses: 1, record.RepeatMisses: 2, record.HerdMisses: 2,
				record.HottestMisses: 2, record.Fills: 3, record.RepeatFills: 2,
			},
		},
		"a race to add": {
			func(s *service) { s.do(miss(k), miss(k), add(k, 500), on(AddFailed, k), on(AddFailed, k)) },
			counts{record.RedisMisses: 2, record.RepeatMisses: 1, record.Fills: 2, record.RepeatFills: 1},
		},
		"an update long after a herd": {
			func(s *service) {
				s.do(miss(k), miss(k), set(k, time.Hour))
				s.sleep(5 * time.Second)
				s.do(set(k, time.Hour))
			},
			counts{record.RedisMisses: 2, record.RepeatMisses: 1, record.Fills: 1},
		},
		"a flush": {
			func(s *service) { s.do(set(k, time.Hour), hit(product(2)), miss(k), miss(product(2))) },
			counts{record.RedisHits: 1, record.RedisMisses: 2, record.LostMisses: 2},
		},
		"an invalidation": {
			func(s *service) { s.do(set(k, time.Hour), on(Delete, k), miss(k)) },
			counts{record.RedisMisses: 1},
		},
		"a TTL set afterwards": {
			func(s *service) { s.do(set(k, 0), expire(k, 5*ms), miss(k)) },
			counts{record.RedisMisses: 1, record.ExpiredMisses: 1},
		},
		"a scaled TTL": {
			func(s *service) { s.do(Event{Op: Write, Key: []byte(k), TTL: time.Hour, Lifetime: ms}, miss(k)) },
			counts{record.RedisMisses: 1, record.ExpiredMisses: 1},
		},
		"a miss that the fill overtook": {
			func(s *service) {
				s.do(miss(k), set(k, time.Hour))
				s.wait = 20 * ms
				s.do(miss(k), hit(k))
			},
			counts{
				record.RedisMisses: 2, record.RepeatMisses: 1, record.HerdMisses: 1, record.HottestMisses: 1,
				record.Fills: 1, record.RedisHits: 1,
			},
		},
		"a hit that overtook the fill": {
			func(s *service) { s.do(miss(k), hit(k), set(k, time.Hour)) },
			counts{record.RedisMisses: 1, record.RedisHits: 1, record.Fills: 1},
		},
		"a hit that the deletion overtook": {
			func(s *service) {
				s.do(on(Delete, k))
				s.wait = 20 * ms
				s.do(hit(k))
				s.wait = 0
				s.do(miss(k))
			},
			counts{record.RedisMisses: 1, record.RedisHits: 1},
		},
		"fields of one hash": {
			func(s *service) {
				field := Event{Op: Miss, Key: []byte(k), OfField: true}
				s.do(hit(k), field, set(k, 0), field, field)
			},
			counts{record.RedisHits: 1, record.RedisMisses: 3, record.Fills: 1},
		},
		"one name in two databases": {
			func(s *service) { s.do(hit(k), Event{Op: Miss, Key: []byte(k), Database: 1}) },
			counts{record.RedisHits: 1, record.RedisMisses: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService()
			test.play(s)
			got := s.Counts()
			if len(got) != len(Metrics) {
				t.Errorf("Counts has %d metrics, and Metrics %d", len(got), len(Metrics))
			}
			maps.DeleteFunc(got, func(m record.Metric, n int64) bool {
				return n == 0 || m == record.RedisReplies || m == record.RedisWaitTime
			})
			if !maps.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestHottestMissesAreOfOneKeyEachSecond(t *testing.T) {
	s := newService()
	for i, herd := range []int{3, 9, 5} {
		s.do(hit(product(i)), miss(product(i)))
		s.send(slices.Repeat([]Event{miss(product(i))}, herd)...)
	}
	s.sleep(time.Second)
	s.do(miss(product(0)), miss(product(0)), miss(product(1)))
	if got := s.Counts()[record.HottestMisses]; got != 9+2 {
		t.Errorf("got %d, want 11", got)
	}
}

func TestUses(t *testing.T) {
	for pattern, test := range map[string]struct {
		events func(key string) []Event
		want   record.KeyUse
	}{
		"session:*":      {func(k string) []Event { return []Event{hit(k)} }, record.UseSession},
		"session:*:lock": {func(k string) []Event { return []Event{miss(k)} }, record.UseLock},
		"rate_limit:*":   {func(k string) []Event { return []Event{miss(k)} }, record.UseCounter},
		"rebuildlock:*":  {func(k string) []Event { return []Event{miss(k)} }, record.UseLock},
		"block:*":        {func(k string) []Event { return []Event{miss(k)} }, record.UseCache},
		"visits:*":       {func(k string) []Event { return []Event{on(Increment, k), miss(k)} }, record.UseCounter},
		"job:*":          {func(k string) []Event { return []Event{add(k, 16), on(Delete, k), miss(k)} }, record.UseLock},
		"task:*":         {func(k string) []Event { return []Event{add(k, 16), on(Touch, k), miss(k)} }, record.UseLock},
		"claim:*":        {func(k string) []Event { return []Event{add(k, 1)} }, record.UseLock},
		"queue:*":        {func(k string) []Event { return []Event{on(Touch, k)} }, record.UseOther},
		"price:*":        {func(k string) []Event { return []Event{miss(k), add(k, 4), on(Delete, k)} }, record.UseCache},
		"post:*":         {func(k string) []Event { return []Event{hit(k), on(Increment, k)} }, record.UseCache},
	} {
		s := newService()
		for i := range 10 {
			s.do(test.events(strings.Replace(pattern, "*", fmt.Sprint(i), 1))...)
		}
		row, total := s.row(t, pattern), s.Counts()
		counted := total[record.RedisHits]+total[record.RedisMisses] > 0
		if row.Use != test.want || counted != (test.want == record.UseCache) {
			t.Errorf("%s is a %s, with %v; want a %s", pattern, row.Use, total, test.want)
		}
		use, known := s.Use([]byte(strings.Replace(pattern, "*", "77", 1)))
		if known != (row.Hits+row.Misses > 0) || known && use != test.want {
			t.Errorf("Use gives %s, %t for %s", use, known, pattern)
		}
	}
}

func TestProfileAgreesWithCountsWhenAUseChanges(t *testing.T) {
	s := newService()
	s.do(hit(product(1)), miss("visits:1"))
	before := s.Counts()
	s.BeginMeasuring()
	s.do(hit(product(1)), miss("visits:2"), on(Increment, "visits:2"), miss("visits:3"), hit("session:1"))
	checkTotals(t, s, before)
	if got := s.Profile(nil); got.Commands != 5 || got.Latency.Count() != 5 {
		t.Errorf("got %d commands and %d latencies, want 5", got.Commands, got.Latency.Count())
	}
}

func checkTotals(t *testing.T, s *service, before counts) {
	t.Helper()
	hits, misses := before[record.RedisHits], before[record.RedisMisses]
	for _, row := range s.Profile(nil).Patterns {
		if row.Use == record.UseCache {
			hits, misses = hits+row.Hits, misses+row.Misses
		}
	}
	if after := s.Counts(); hits != after[record.RedisHits] || misses != after[record.RedisMisses] {
		t.Errorf("the rows make %d hits and %d misses, but the counts are %v", hits, misses, after)
	}
}

func TestAPatternsRow(t *testing.T) {
	s := newService()
	s.do(miss(product(1)), miss(product(1)), miss(product(1)), set(product(1), time.Minute), set(product(1), time.Minute))
	s.do(miss(product(2)), set(product(2), 0), expire(product(2), time.Hour))
	s.do(miss(product(3)), set(product(3), 0))
	s.do(miss(product(4)), miss(product(4)))
	s.do(miss(product(5)), hit(product(5))) // filled by someone else
	for i := 10; i < 20; i++ {
		s.do(miss(product(i)), Event{Op: Write, Key: []byte(product(i)), Size: 4, ValueHash: 7, TTL: time.Second})
	}
	got := s.row(t, "product:*")
	if longest := got.Rebuild.Max(); got.Rebuild.Count() != 13 || longest < 29*ms || longest > 31*ms {
		t.Errorf("got %d rebuilds of up to %v, want 13 of up to 30ms", got.Rebuild.Count(), longest)
	}
	got.Rebuild, got.TTL.P90, got.TTL.P50, got.TTL.P10, got.Size.P90 = record.Histogram{}, 0, 0, 0, 0
	want := record.KeyPattern{
		Pattern: "product:*", Use: record.UseCache, Hits: 1, Misses: 18, Writes: 14, NoTTL: 1,
		TTL:       record.Spread{Count: 13, Min: 1000, Max: 3_600_000},
		Size:      record.Spread{Count: 15, Min: 4, P10: 4, P50: 4, Max: 500},
		WorstHerd: 3, WorstHerdFills: 2, MostFills: 2, Unfilled: 2, Markers: 10, FixedTTLs: true,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSmallValuesAloneAreNotMarkers(t *testing.T) {
	s := newService()
	for i := range 20 {
		s.do(miss(product(i)), Event{Op: Write, Key: []byte(product(i)), Size: 4, ValueHash: uint64(1 + i%2)})
	}
	if got := s.row(t, "product:*").Markers; got != 0 {
		t.Errorf("got %d markers among flags", got)
	}
}

func TestLockedFills(t *testing.T) {
	for name, test := range map[string]struct {
		lock         string
		connection   uint64
		releasedSoon bool
		takenAfter   time.Duration
		want         int64
	}{
		"named after the key":    {lock: "lock:product:7", connection: 2, want: 1},
		"on the same connection": {lock: "rebuild", connection: 1, want: 1},
		"a mark that stays":      {lock: "visited:7", connection: 1},
		"of another key":         {lock: "lock:product:8", connection: 2},
		"around the write alone": {lock: "lock:product:7", connection: 1, takenAfter: time.Second},
		"released before":        {lock: "lock:product:7", connection: 1, releasedSoon: true},
	} {
		s := newService()
		s.do(add("rebuild", 16), on(Delete, "rebuild")) // which shows it to be a lock
		s.do(miss(product(7)))
		s.sleep(test.takenAfter)
		s.connection = test.connection
		s.do(add(test.lock, 16))
		if test.releasedSoon {
			s.do(on(Delete, test.lock))
		}
		s.connection = 1
		s.do(set(product(7), time.Hour))
		if got := s.row(t, "product:*").LockedFills; got != test.want {
			t.Errorf("%s: got %d locked fills, want %d", name, got, test.want)
		}
	}
}

func TestSampledCountsEstimateTheExactOnes(t *testing.T) {
	const keys = 60_000
	exact, sampled := serviceWith(1<<17), serviceWith(1<<13)
	for _, s := range []*service{exact, sampled} {
		for i := range keys {
			s.send(miss(product(i)), set(product(i), []time.Duration{time.Second, time.Hour, time.Hour}[i%3]))
		}
		s.sleep(time.Minute) // and a flush
		for i := range keys {
			s.send(miss(product(i)), set(product(i), time.Hour), miss(product(-1-i)), miss(product(-1-i)))
		}
		s.do(slices.Repeat([]Event{hit("product:1")}, 20)...)
		s.send(slices.Repeat([]Event{miss("product:1")}, 1000)...)
	}
	if a, b := exact.Profile(nil).SampledShare, sampled.Profile(nil).SampledShare; a < 0.5 || b > 0.1 {
		t.Fatalf("the shares sampled are %v and %v", a, b)
	}
	want := counts{
		record.RedisMisses: 4*keys + 1000, record.ExpiredMisses: keys / 3, record.LostMisses: 2 * keys / 3,
		record.RepeatMisses: keys + 999, record.Fills: 2 * keys, record.HerdMisses: 999, record.HottestMisses: 999,
	}
	for _, s := range []*service{exact, sampled} {
		for metric, got := range s.Counts() {
			if n, ok := want[metric]; ok && math.Abs(float64(got-n)) > 0.1*float64(n) {
				t.Errorf("%s is %d at level %d, want about %d", metric, got, s.sample.level, n)
			}
		}
		checkTotals(t, s, nil)
	}
}

func TestHotKeysAreWithinTheirError(t *testing.T) {
	s, lookups := newService(), map[string]int64{}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 1e8)
	for i := range 200_000 {
		key := product(int(zipf.Uint64()) + i/150_000*1e9) // late on, other keys become hot
		lookups[key]++
		s.sleep(ms / 2)
		s.send(hit(key))
	}
	hot := s.Profile(func(string) bool { return true }).HotKeys
	if len(hot) != maxHotKeys || hot[0].Key != product(0) {
		t.Fatalf("got %v", hot)
	}
	for _, h := range hot {
		if n := lookups[h.Key]; n < h.Lookups || n > h.Lookups+h.Error || h.Error > n/10 {
			t.Errorf("%+v had %d lookups", h, n)
		}
	}
	if got := s.hottestKeys(2); !slices.Equal(got, []Key{{0, product(1e9)}, {0, product(1e9 + 1)}}) {
		t.Errorf("the hottest of late are %v", got)
	}
	if got := len(s.hottestKeys(1e6)); got != MaxHottest {
		t.Errorf("got %d keys at most, want %d", got, MaxHottest)
	}
}

func TestHottestAreKeysThatCanBeExpired(t *testing.T) {
	s := newService()
	if got := s.hottestKeys(5); got != nil || s.Profile(nil) != nil {
		t.Errorf("got %v, or a profile, before any traffic", got)
	}
	for range 5 {
		s.do(miss(product(1)), hit("session:1"))
	}
	s.do(hit(product(2)), hit(product(3)), hit(product(3)))
	if got := s.hottestKeys(5); !slices.Equal(got, []Key{{0, product(3)}, {0, product(2)}, {0, product(1)}}) {
		t.Errorf("got %v", got)
	}
}

func TestSpreadIsWithinOnePercent(t *testing.T) {
	for value := int64(1); value < 1e13; value += value/7 + 1 {
		var s, merged spread
		s.add(0)
		s.addMany(value, 8)
		s.add(1e14)
		merged.merge(&s)
		got := merged.summary()
		if math.Abs(float64(got.P50-value)) > 0.01*float64(value) || got.Min != 0 || got.Max != 1e14 {
			t.Errorf("got %+v for %d", got, value)
		}
	}
}

func TestTheFirstReasonIsKept(t *testing.T) {
	s := New()
	s.SetUnreadable("is encrypted")
	s.SetUnreadable("is not RESP")
	if got := s.Unreadable(); got != "is encrypted" {
		t.Errorf("got %q", got)
	}
}

func TestAKeyThatBecameHotLateIsNotTakenForLost(t *testing.T) {
	s := serviceWith(1 << 10)
	for _, e := range []func(string) Event{func(k string) Event { return set(k, time.Minute) }, hit, miss} {
		for i := range 5000 {
			s.send(e(product(i)))
		}
		s.sleep(40 * time.Second)
	}
	if got := s.Counts(); got[record.LostMisses] != 0 || got[record.ExpiredMisses] < 4500 {
		t.Errorf("got %v", got)
	}
}

func TestConnectionsAreObservedAtOnce(t *testing.T) {
	s := newService()
	var connections sync.WaitGroup
	for range 4 {
		connections.Go(func() {
			for i := range 500 {
				s.send(miss(product(i)), set(product(i), time.Hour), hit(product(i)))
				s.Use([]byte(product(i)))
			}
			s.hottestKeys(1)
			s.Profile(nil)
		})
	}
	connections.Wait()
	if got := s.Counts(); got[record.RedisHits] != 2000 || got[record.RedisMisses] != 2000 {
		t.Errorf("got %v", got)
	}
}

func (s *service) hottestKeys(n int) []Key {
	e, err := s.BeginExpiry(n)
	if err != nil {
		return nil
	}
	return e.Keys
}
