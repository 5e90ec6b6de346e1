package diagnose

import (
	"math"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A step is one or more intervals, enough to hold a share that means something.
// Its figures are counts.
type step struct {
	*record.Window
	intervals []record.Interval

	offered, lost, slow float64       // of the requests scheduled in it
	wait                time.Duration // the longest that a slow one took
	strained            bool          // requests that were harmed were in the service

	handled float64 // requests that the service got to; behind a queue, far from those offered
	missed  float64 // of those, sent on to the database
	// missed, split by what was asked for: keys that do not exist, the hottest
	// key that does, and other keys that do. What is in doubt is in none.
	absent, herd, crowd float64
}

// A signal is one figure of a step.
type signal func(*step) float64

func offered(s *step) float64 { return s.offered }
func lost(s *step) float64    { return s.lost }
func slow(s *step) float64    { return s.slow }
func hurt(s *step) float64    { return s.lost + s.slow }
func handled(s *step) float64 { return s.handled }
func missed(s *step) float64  { return s.missed }
func absent(s *step) float64  { return s.absent }
func herd(s *step) float64    { return s.herd }
func crowd(s *step) float64   { return s.crowd }
func seconds(s *step) float64 { return s.Length.Seconds() }

func lookups(s *step) float64 {
	return s.count(record.RedisHits, record.RedisMisses, record.RedisErrors)
}

func count(metrics ...record.Metric) signal {
	return func(s *step) float64 { return s.count(metrics...) }
}

func (s *step) count(metrics ...record.Metric) float64 { return float64(s.Count(metrics...)) }
func (s *step) until() time.Duration                   { return s.From + s.Length }

// harmed asks for 1% of requests lost, or 10% slow.
func (s *step) harmed() bool { return hurt(s) > 0 && 100*s.lost+10*s.slow >= s.offered }

// cut makes steps of at least 100 ms and, if a second brings that many, 100 requests.
func cut(intervals []record.Interval) (steps stretch) {
	for first, end := 0, 1; end <= len(intervals); end++ {
		s := &step{Window: record.NewWindow(intervals[first:end]), intervals: intervals[first:end]}
		s.offered = s.count(record.Offered)
		if end < len(intervals) && (s.Length < 100*time.Millisecond || s.offered > 0 && s.offered < 100 && s.Length < time.Second) {
			continue
		}
		s.lost = s.count(record.Failed, record.TimedOut, record.Degraded, record.Wrong)
		s.handled = max(s.count(record.Completed), lookups(s))
		// Warm-ups and refreshes ask the database too, but no request waits for them.
		s.missed = s.count(record.RedisMisses, record.RedisErrors)
		if wanted := s.count(record.DBWanted); !s.measured(record.RedisMisses) {
			s.missed = min(wanted, s.handled)
		} else if s.measured(record.DBDemand) {
			s.missed = min(wanted, s.missed)
		}
		steps, first = append(steps, s), end
	}
	return steps
}

// countSlow counts the true answers that took over the limit, unless the generator's lag explains them.
func (s *step) countSlow(limit time.Duration) {
	over := func(h record.Histogram, limit time.Duration) (n float64, longest time.Duration) {
		for d, samples := range h.All() {
			if d > limit {
				n, longest = n+float64(samples), d
			}
		}
		return n, longest
	}
	for _, in := range s.intervals {
		for _, stream := range in.Streams {
			if n, longest := over(stream.Latency, limit); n > 0 {
				late, _ := over(stream.Lag, limit/2)
				s.slow += max(n-late-float64(stream.Counts[record.TimedOut]), 0)
				s.wait = max(s.wait, longest)
			}
		}
	}
}

// split divides the misses. A saturated database runs few of the queries asked
// of it, so those that ran, in this step or just after, serve as a sample.
func (s *step) split(ahead stretch) {
	const enough = 20
	var ran, nothing float64
	for _, next := range ahead {
		if s.missed == 0 || ran >= enough || !next.measured(record.DBNotFound, record.DBQueries) {
			break
		}
		ran, nothing = ran+next.count(record.DBQueries), nothing+next.count(record.DBNotFound)
	}
	if ran == 0 {
		return
	}
	found := max(1-nothing/ran, 0)
	s.absent = s.missed * (1 - found)

	// While Redis does not answer, every key misses, and which ones says nothing.
	asked := s.count(record.DBDemand)
	if asked == 0 || !s.measured(record.DBDemand, record.DBHottest, record.DBDistinct) || s.cutOff() {
		return
	}
	hottest, distinct := s.count(record.DBHottest)/asked, s.count(record.DBDistinct)/asked
	// The hottest key exists if the sample found about its share, or if there
	// were other keys enough to account for all that found nothing.
	if found < hottest/2 && (ran-nothing < enough/4 || s.count(record.DBNotFound) > distinct*asked) {
		hottest = 0
	}
	s.absent = min(s.absent, s.missed*(1-hottest))
	// The sample is noisy, so the exact count of repeats may vouch for it.
	doubt, repeats := 3*math.Sqrt(found*(1-found)/ran), 1-distinct
	if hottest >= max(found, min(found+doubt, repeats))/3 { // a popular key has a share in any crowd, but not this much
		s.herd = s.missed * hottest
	}
	if others := found - hottest; others > 0 && max(others-doubt, repeats-hottest) > others/4 {
		s.crowd = max(s.missed*others-s.count(record.RedisErrors), 0)
	}
}

// cutOff reports whether over 1% of lookups got no answer from Redis.
// Where the answered ones were not counted, the requests stand in for them.
func (s *step) cutOff() bool {
	tried := lookups(s)
	if !s.measured(record.RedisHits, record.RedisMisses) {
		tried = s.handled
	}
	return surely(s.count(record.RedisErrors)) > tried/100
}

// surely is a count less two standard deviations of chance.
func surely(n float64) float64 { return n - 2*math.Sqrt(n) }
