package diagnose

import (
	"math"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A bucket is one or more intervals, enough to hold a share that means something.
// Its figures are counts, held as floats since most end up in a ratio.
type bucket struct {
	*record.Window
	intervals []record.Interval

	offered, lost, slow float64       // of the requests scheduled in it
	longestWait         time.Duration // the longest that a slow one took
	congested           bool          // requests that were harmed were in the service

	refused, silent bool // what Redis did to the service; see markRefusals and markSilences

	// The rest is filled in by the run's source.
	handled float64 // requests that the service got to; behind a queue, far from those offered
	wanted  float64 // the cached values that those requests needed
	missed  float64 // of those, sent on to the database
	// missed, split by what was asked for: keys that do not exist, the hottest
	// key that does, and other keys that do. What is in doubt is in none.
	absent, hotKey, otherKeys float64
	noRowSample               float64 // from counters: the queries without a row that absent was estimated from
	rebuilds                  float64 // the misses for keys that exist, less those that shared a rebuild
	gone                      float64 // keys that missed, and are known to have been in the cache
	expiries                  float64 // keys whose TTL ran out
}

// A signal is one figure of a bucket.
type signal func(*bucket) float64

func offered(b *bucket) float64    { return b.offered }
func lost(b *bucket) float64       { return b.lost }
func slow(b *bucket) float64       { return b.slow }
func lostOrSlow(b *bucket) float64 { return b.lost + b.slow }
func handled(b *bucket) float64    { return b.handled }
func wanted(b *bucket) float64     { return b.wanted }
func rebuilds(b *bucket) float64   { return b.rebuilds }
func gone(b *bucket) float64       { return b.gone }
func expiries(b *bucket) float64   { return b.expiries }
func missed(b *bucket) float64     { return b.missed }
func absent(b *bucket) float64     { return b.absent }
func hotKey(b *bucket) float64     { return b.hotKey }
func otherKeys(b *bucket) float64  { return b.otherKeys }
func existing(b *bucket) float64   { return b.missed - b.absent }
func seconds(b *bucket) float64    { return b.Length.Seconds() }

func noRowSample(b *bucket) float64 { return b.noRowSample }

// The signals that are recorded counts, or sums of them.
var (
	lookups      = count(record.RedisHits, record.RedisMisses, record.RedisErrors)
	redisErrors  = count(record.RedisErrors)
	redisSkipped = count(record.RedisSkipped)
	redisEvicted = count(record.RedisEvicted)
	completed    = count(record.Completed)
	notFound     = count(record.NotFound)
	dbDemand     = count(record.DBDemand)
	dbQueries    = count(record.DBQueries)
	dbShed       = count(record.DBShed)
	dbNotFound   = count(record.DBNotFound)
	dbDistinct   = count(record.DBDistinct)
	dbHottest    = count(record.DBHottest)
)

// dbAsked is the reads that the service tried to make or, since the wire cannot see into its pool, those that it sent.
func dbAsked(b *bucket) float64 {
	if b.measured(record.DBDemand) {
		return dbDemand(b)
	}
	return b.count(record.DBSent)
}

func count(metrics ...record.Metric) signal {
	return func(b *bucket) float64 { return b.count(metrics...) }
}

func (b *bucket) count(metrics ...record.Metric) float64 { return float64(b.Count(metrics...)) }

// harmed reports whether 1% of the requests were lost, or 10% were slow, or some mix of the two.
func (b *bucket) harmed() bool { return lostOrSlow(b) > 0 && 100*b.lost+10*b.slow >= b.offered }

// makeBuckets makes buckets of at least 100 ms and, if a second brings that many, 100 requests.
func makeBuckets(intervals []record.Interval) (buckets series) {
	for first, end := 0, 1; end <= len(intervals); end++ {
		b := &bucket{Window: record.NewWindow(intervals[first:end]), intervals: intervals[first:end]}
		b.offered = b.count(record.Offered)
		tooShort := b.Length < 100*time.Millisecond
		tooFewRequests := b.offered > 0 && b.offered < fewRequests && b.Length < time.Second
		if end < len(intervals) && (tooShort || tooFewRequests) {
			continue
		}
		b.lost = b.count(record.Failed, record.TimedOut, record.Degraded, record.Wrong)
		buckets = append(buckets, b)
		first = end
	}
	return buckets
}

// countSlow counts the true answers that took over the limit, unless the generator's lag explains them.
func (b *bucket) countSlow(limit time.Duration) {
	for _, in := range b.intervals {
		for _, stream := range in.Streams {
			if n := stream.Latency.CountOver(limit); n > 0 {
				late := stream.Lag.CountOver(limit / 2)
				b.slow += float64(max(n-late-stream.Counts[record.TimedOut], 0))
				b.longestWait = max(b.longestWait, stream.Latency.Max())
			}
		}
	}
}

// lessChance is a count less two standard deviations, taking it as Poisson with variance n.
func lessChance(n float64) float64 { return n - 2*math.Sqrt(n) }
