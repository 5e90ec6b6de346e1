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

	handled float64 // requests that the service got to; behind a queue, far from those offered
	missed  float64 // of those, sent on to the database
	// missed, split by what was asked for: keys that do not exist, the hottest
	// key that does, and other keys that do. What is in doubt is in none.
	absent, hotKey, otherKeys float64
}

// A signal is one figure of a bucket.
type signal func(*bucket) float64

func offered(b *bucket) float64    { return b.offered }
func lost(b *bucket) float64       { return b.lost }
func slow(b *bucket) float64       { return b.slow }
func lostOrSlow(b *bucket) float64 { return b.lost + b.slow }
func handled(b *bucket) float64    { return b.handled }
func missed(b *bucket) float64     { return b.missed }
func absent(b *bucket) float64     { return b.absent }
func hotKey(b *bucket) float64     { return b.hotKey }
func otherKeys(b *bucket) float64  { return b.otherKeys }
func existing(b *bucket) float64   { return b.missed - b.absent }
func seconds(b *bucket) float64    { return b.Length.Seconds() }

// The signals that are recorded counts, or sums of them.
var (
	lookups      = count(record.RedisHits, record.RedisMisses, record.RedisErrors)
	redisErrors  = count(record.RedisErrors)
	redisSkipped = count(record.RedisSkipped)
	redisExpired = count(record.RedisExpired)
	dbDemand     = count(record.DBDemand)
	dbQueries    = count(record.DBQueries)
	dbShed       = count(record.DBShed)
	dbNotFound   = count(record.DBNotFound)
	dbDistinct   = count(record.DBDistinct)
	dbHottest    = count(record.DBHottest)
	dbStatements = count(record.DBQueries, record.DBWrites)
)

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
		tooFewRequests := b.offered > 0 && b.offered < 100 && b.Length < time.Second
		if end < len(intervals) && (tooShort || tooFewRequests) {
			continue
		}
		b.lost = b.count(record.Failed, record.TimedOut, record.Degraded, record.Wrong)
		b.handled = max(b.count(record.Completed), lookups(b))
		// Warm-ups and refreshes ask the database too, but no request waits for them.
		b.missed = b.count(record.RedisMisses, record.RedisErrors)
		if wanted := b.count(record.DBWanted); !b.measured(record.RedisMisses) {
			b.missed = min(wanted, b.handled)
		} else if b.measured(record.DBDemand) {
			b.missed = min(wanted, b.missed)
		}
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

// splitMisses divides the misses among absent keys, the hottest key and other keys.
//
// The hottest key's share of the demand is counted exactly. Whether a key exists is known only
// when its query runs, and a saturated database runs few of those asked of it. So the queries
// that ran, in this bucket or those just ahead, serve as a sample. With a share f of n found,
// the standard error is √(f(1-f)/n), and three of those are allowed for before a part is named.
func (b *bucket) splitMisses(ahead series) {
	const sampleSize = 20
	var ran, notFound float64
	for _, next := range ahead {
		if b.missed == 0 || ran >= sampleSize || !next.measured(record.DBNotFound, record.DBQueries) {
			break
		}
		ran += dbQueries(next)
		notFound += dbNotFound(next)
	}
	if ran == 0 {
		return
	}
	found := max(1-notFound/ran, 0)
	b.absent = b.missed * (1 - found)

	// While Redis does not answer, every key misses, and which ones says nothing.
	asked := b.count(record.DBDemand)
	if asked == 0 || !b.measured(record.DBDemand, record.DBHottest, record.DBDistinct) || b.redisDown() {
		return
	}
	hottest, distinct := b.count(record.DBHottest)/asked, b.count(record.DBDistinct)/asked
	// The hottest key exists if the sample found about its share, or if there
	// were other keys enough to account for all that found nothing.
	if found < hottest/2 && (ran-notFound < sampleSize/4 || b.count(record.DBNotFound) > distinct*asked) {
		hottest = 0
	}
	b.absent = min(b.absent, b.missed*(1-hottest))
	// The sample is noisy, so the exact count of repeats may vouch for it.
	doubt, repeats := 3*math.Sqrt(found*(1-found)/ran), 1-distinct
	// A popular key has a share of any misses, but not a third of those for keys that exist.
	if hottest >= max(found, min(found+doubt, repeats))/3 {
		b.hotKey = b.missed * hottest
	}
	if others := found - hottest; others > 0 && max(others-doubt, repeats-hottest) > others/4 {
		b.otherKeys = max(b.missed*others-b.count(record.RedisErrors), 0)
	}
}

// redisDown reports whether over 1% of lookups got no answer from Redis.
// Where the answered ones were not counted, the requests stand in for them.
func (b *bucket) redisDown() bool {
	tried := lookups(b)
	if !b.measured(record.RedisHits, record.RedisMisses) {
		tried = b.handled
	}
	return lessChance(b.count(record.RedisErrors)) > tried/100
}

// lessChance is a count less two standard deviations, taking it as Poisson with variance n.
func lessChance(n float64) float64 { return n - 2*math.Sqrt(n) }
