package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A state is what a made-up service is going through. All but load are shares of its requests.
type state struct {
	load                      float64 // times the usual
	absent, repeatedAbsent    float64
	hot, many                 float64 // misses on one key that exists, and on many
	expired, evicted, written float64 // keys
	redisUnreachable, dbFails bool
	dbSlow, stalled           bool
	warming                   float64 // queries that no request asked for
}

type change struct {
	from, until float64
	to          func(*state)
}

// simulate makes 20 s with 1% dead links. The database can run a tenth of the
// usual load; what it cannot run times out.
func simulate(rate float64, interval time.Duration, changes ...change) (intervals []record.Interval) {
	const tick = 50 * time.Millisecond
	random := rand.New(rand.NewPCG(uint64(rate), uint64(interval)))
	// Full histograms are slow to make, and only the longest wait is read from these.
	quick := record.HistogramOf(map[time.Duration]int64{time.Millisecond: 1})
	late := record.HistogramOf(map[time.Duration]int64{time.Second: 1})
	for from := time.Duration(0); from < 20*time.Second; from += interval {
		c, outcomes := map[record.Metric]int64{}, map[record.Metric]int64{}
		for now := from; now < from+interval; now += tick {
			s := state{load: 1, absent: 0.01}
			for _, change := range changes {
				if change.from <= now.Seconds() && now.Seconds() < change.until {
					change.to(&s)
				}
			}
			draw := func(share float64) int64 { return poisson(random, share*rate*tick.Seconds()) }
			s.tick(draw, random, c, outcomes)
		}
		stream := record.Stream{Counts: outcomes, Latency: quick}
		if outcomes[record.TimedOut] > 0 {
			stream.Latency = late
		}
		intervals = append(intervals, record.Interval{
			From: from, Length: interval, Counts: c,
			Streams: []record.Stream{stream},
		})
	}
	return intervals
}

func poisson(random *rand.Rand, mean float64) (n int64) {
	if mean > 100 {
		return int64(mean + random.NormFloat64()*math.Sqrt(mean))
	}
	for sum := random.ExpFloat64(); sum < mean; sum += random.ExpFloat64() {
		n++
	}
	return n
}

func (s state) tick(draw func(share float64) int64, random *rand.Rand, c, outcomes map[record.Metric]int64) {
	capacity, queryMicros := 0.1, int64(10_000)
	if s.dbSlow {
		capacity, queryMicros = 0.002, 500_000
	}
	if s.redisUnreachable {
		s.hot, s.many = 0.4*(1-s.absent), 0.6*(1-s.absent)
	}
	if s.stalled {
		n := draw(s.load * 0.8)
		outcomes[record.Offered], outcomes[record.TimedOut] = outcomes[record.Offered]+n, outcomes[record.TimedOut]+n
		s.load *= 0.2
	}
	missShare := s.absent + s.repeatedAbsent + s.hot + s.many
	absent, repeated := draw(s.load*s.absent), draw(s.load*s.repeatedAbsent)
	hot, many := draw(s.load*s.hot), draw(s.load*s.many)
	hits, misses, warming := draw(s.load*max(1-missShare, 0)), absent+repeated+hot+many, draw(s.warming)
	ran, failed := min(misses, draw(capacity)), int64(0)
	if s.load*missShare <= capacity {
		ran = misses
	}
	if s.dbFails {
		ran, failed = 0, misses
	}
	var nothing, errors int64
	for range ran {
		if random.Int64N(misses) < absent+repeated {
			nothing++
		}
	}
	if s.redisUnreachable {
		errors = misses
	}
	for m, n := range map[record.Metric]int64{
		record.RedisHits: hits, record.RedisMisses: misses - errors, record.RedisErrors: errors,
		record.RedisExpired: draw(s.expired), record.RedisEvicted: draw(s.evicted), record.DBWrites: draw(s.written),
		record.DBDemand: misses + warming, record.DBQueries: ran + warming, record.DBNotFound: nothing,
		record.DBErrors:   failed,
		record.DBDistinct: absent + many/2 + warming, record.DBHottest: max(hot, repeated, many/8),
		record.DBBusyTime: (ran + warming) * queryMicros,
	} {
		c[m] += n
	}
	for m, n := range map[record.Metric]int64{
		record.Offered: hits + misses, record.Completed: hits + misses, record.OK: hits + ran - nothing,
		record.NotFound: nothing,
		record.TimedOut: misses - ran - failed, record.Failed: failed,
	} {
		outcomes[m] += n
	}
}

// keep removes every count of the service and its servers but these.
func keep(intervals []record.Interval, metrics ...record.Metric) []record.Interval {
	for _, in := range intervals {
		for m := range in.Counts {
			if !slices.Contains(metrics, m) {
				delete(in.Counts, m)
			}
		}
	}
	return intervals
}
