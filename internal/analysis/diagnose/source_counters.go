package diagnose

import (
	"fmt"
	"math"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// counters is the source for a service that counts for itself, as the reference service does. A request is
// one lookup and a miss is one query, so what the database is asked shows which keys missed.
type counters struct{}

func (counters) signals() []record.Metric {
	return []record.Metric{
		record.RedisHits, record.RedisMisses, record.RedisErrors, record.RedisExpired,
		record.DBDemand, record.DBQueries, record.DBNotFound, record.DBDistinct, record.DBHottest,
	}
}

func (counters) countMisses(t series) {
	for _, b := range t {
		b.handled = max(completed(b), lookups(b))
		b.wanted = b.handled
		// Warm-ups and refreshes ask the database too, but no request waits for them.
		b.missed = b.count(record.RedisMisses, record.RedisErrors)
		if reads := b.count(record.DBWanted); !b.measured(record.RedisMisses) {
			b.missed = min(reads, b.handled)
		} else if b.measured(record.DBDemand) {
			b.missed = min(reads, b.missed)
		}
		b.splitMisses(t.between(b.From, b.Until()+5*time.Second))
		b.rebuilds = existing(b)
		b.expiries = b.count(record.RedisExpired)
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
	var ran, noRow float64
	for _, next := range ahead {
		if b.missed == 0 || ran >= sampleSize || !next.measured(record.DBNotFound, record.DBQueries) {
			break
		}
		ran += dbQueries(next)
		noRow += dbNotFound(next)
	}
	if ran == 0 {
		return
	}
	found := max(1-noRow/ran, 0)
	b.absent = b.missed * (1 - found)
	b.noRowSample = noRow

	// While Redis does not answer, every key misses, and which ones says nothing.
	asked := b.count(record.DBDemand)
	if asked == 0 || !b.measured(record.DBDemand, record.DBHottest, record.DBDistinct) || b.redisDown() {
		return
	}
	hottest, distinct := b.count(record.DBHottest)/asked, b.count(record.DBDistinct)/asked
	// The hottest key exists if the sample found about its share, or if there
	// were other keys enough to account for all that found nothing.
	if found < hottest/2 && (ran-noRow < sampleSize/4 || b.count(record.DBNotFound) > distinct*asked) {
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

func (counters) knowsKeys(s series) bool {
	return s.measured(record.DBNotFound, record.DBHottest, record.DBDistinct, record.DBDemand)
}

func (counters) knowsExpiries(b *bucket) bool { return b.measured(record.RedisExpired) }

func (counters) reloadedKeys(s series) float64 {
	return min(s.sum(dbDistinct), s.sum(dbQueries)-s.sum(dbNotFound))
}

func (counters) fewKeys(s series) bool {
	distinct := s.sum(dbDistinct)
	return distinct-s.sum(dbNotFound) < minEvents && s.sum(existing) > riseFactor*distinct
}

func (counters) steadyCauses() []signal {
	return []signal{expiries, redisEvicted, count(record.DBWrites)}
}

// Distinct keys are counted only among the queries that were not shed.
func (counters) newAbsentShare(_, s series) (float64, bool) {
	return s.ratio(dbDistinct, dbDemand) / s.ratio(absent, missed), s.measured(record.DBDistinct, record.DBDemand)
}

func (counters) absentEvidence(s series) []string {
	return []string{
		fmt.Sprintf("%s of requests (%s) missed for keys that do not exist.",
			s.percent(absent, handled), s.perSecond(absent)),
		s.percent(dbNotFound, dbQueries) + " of the queries that ran found nothing.",
	}
}

func (counters) hotKeyEvidence(s series) string {
	return fmt.Sprintf("One key that exists drew %s queries, %s of all that were asked of the database.",
		format.Number(s.sum(dbHottest)), s.percent(dbHottest, dbDemand))
}

func (counters) otherKeysEvidence(s series) (misses, spread string) {
	misses = fmt.Sprintf("%s of requests (%s) missed for keys that exist.",
		s.percent(existing, handled), s.perSecond(existing))
	return misses, "The hottest key drew " + s.percent(dbHottest, dbDemand) + " of the queries."
}
