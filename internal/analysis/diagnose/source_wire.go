package diagnose

import (
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// wire is the source for a service that is seen only through the proxies.
//
// Here a request may make dozens of lookups and queries, and some of them miss or find no row however well
// the service is. So each count is set against the run's usual level. In return the Redis proxy knows each
// key's past, which sorts the misses without a word from the database:
//
//   - A key that has been seen with a value exists. Its first miss is expired or lost, and the rest are its herd.
//   - A key that has not is unknown: absent, never cached, or not yet cached.
//
// Absent keys and the hot key are counted in requests, and other keys in lookups.
type wire struct{}

var (
	goneMisses    = count(record.ExpiredMisses, record.LostMisses)
	herdMisses    = count(record.HerdMisses)
	hottestMisses = count(record.HottestMisses)
	repeatFills   = count(record.RepeatFills)
)

func knownMisses(b *bucket) float64   { return goneMisses(b) + herdMisses(b) }
func unknownMisses(b *bucket) float64 { return max(b.count(record.RedisMisses)-knownMisses(b), 0) }
func firstMisses(b *bucket) float64 {
	return b.count(record.RedisMisses) - b.count(record.RepeatMisses)
}
func firstFills(b *bucket) float64 { return b.count(record.Fills) - repeatFills(b) }

// newMisses are the first misses of unknown keys.
func newMisses(b *bucket) float64 { return max(firstMisses(b)-goneMisses(b), 0) }

// unfilled are the misses of unknown keys that no fill answered.
func unfilled(b *bucket) float64 { return max(unknownMisses(b)-b.count(record.Fills), 0) }

// foundRequests are those that were not answered as not found.
func foundRequests(b *bucket) float64 { return max(b.handled-notFound(b), 0) }

func (wire) signals() []record.Metric {
	return []record.Metric{record.RedisHits, record.RedisMisses, record.HerdMisses, record.Fills}
}

// longestRebuild is how long after a miss its fill is looked for.
const longestRebuild = 10 * time.Second

// wireLevels are what one request usually causes.
type wireLevels struct {
	gone, unknown, unfilled float64 // misses
	noRow, identical        float64 // queries
}

func (w wire) countMisses(t series) {
	t = t.whereMeasured(w.signals()...)
	lookupsEach := max(t.quantile(0.5, t.bySecond(lookups, completed)), 1)
	for _, b := range t {
		b.handled = max(completed(b), lookups(b)/lookupsEach)
		b.wanted = max(lookups(b), b.handled)
		b.expiries = max(b.count(record.RedisExpired), b.count(record.ExpiredMisses))
	}
	up := t.filter(func(b *bucket) bool { return !b.redisDown() && lookups(b) > 0 })
	// A request that ends as not found may take one miss and one query that are no part of the usual level.
	besideNotFound := func(of signal) float64 {
		rest := func(b *bucket) float64 { return of(b) - notFound(b) }
		return max(up.calmest(up.bySecond(rest, foundRequests)), 0)
	}
	usual := wireLevels{
		gone: up.calmest(up.bySecond(knownMisses, handled)), identical: up.calmest(up.bySecond(dbHottest, handled)),
		unknown: besideNotFound(unknownMisses), unfilled: besideNotFound(unfilled), noRow: besideNotFound(dbNotFound),
	}
	for _, b := range t {
		// A miss is answered by queries and a fill some time later.
		around := t.between(b.From-time.Second, b.Until()+2*time.Second)
		b.absent = usual.absentRequests(b, t.between(b.From, b.From+time.Second))
		b.missed = b.absent + knownMisses(b) + redisErrors(b)
		if !b.redisDown() {
			usual.splitKnown(b, around, t.between(around.from(), b.Until()+longestRebuild))
			usual.addNeverCached(b, around)
		}
	}
}

// backlog is how many keys missed for each query that ran, or 1 while the database keeps up. A saturated
// database runs only a sample of what the service wants, and the wire does not see the rest.
func backlog(s series) float64 { return max(s.ratio(firstMisses, dbQueries), 1) }

// absentRequests counts the requests for keys that do not exist, and that the cache did not stop. Two things must
// agree: the requests ended as not found or left a miss unfilled, and more queries than usual found no row.
func (usual wireLevels) absentRequests(b *bucket, second series) float64 {
	beyondUsual := func(of signal, level float64) signal {
		return func(b *bucket) float64 { return of(b) - level*foundRequests(b) }
	}
	suspected := min(max(notFound(b), beyondUsual(unfilled, usual.unfilled)(b)), b.handled)
	switch {
	case second.measured(record.DBNotFound):
		emptyShare := second.ratio(beyondUsual(dbNotFound, usual.noRow), handled) * backlog(second)
		// Pages that are rebuilt run more queries of every sort, so misses alone count only while none is.
		if second.sum(firstFills) > second.sum(dbNotFound)/riseFactor && usual.noRow > largeShare {
			suspected = notFound(b)
		}
		return max(min(suspected, emptyShare*b.handled), 0)
	case b.measured(record.DBQueries):
		return max(min(notFound(b), beyondUsual(unknownMisses, usual.unknown)(b), dbQueries(b)), 0)
	}
	return max(min(notFound(b), beyondUsual(unknownMisses, usual.unknown)(b)), 0)
}

// splitKnown divides the misses for keys that exist between the hottest and the others.
func (usual wireLevels) splitKnown(b *bucket, around, untilFilled series) {
	// A herd that waits for one rebuild is no stampede. Repeated rebuilds show as repeated fills or,
	// if they end too late to fill anything, as identical queries.
	rebuiltShare := untilFilled.ratio(repeatFills, herdMisses)
	if around.ratio(dbHottest, handled) >= riseFactor*usual.identical {
		rebuiltShare = max(rebuiltShare, around.ratio(dbHottest, herdMisses)*backlog(around))
	}
	rebuiltShare = min(rebuiltShare, 1)
	b.gone = goneMisses(b)
	b.rebuilds = b.gone + rebuiltShare*herdMisses(b)

	others := knownMisses(b)
	if hottest := hottestMisses(b); hottest >= others/3 {
		b.hotKey = rebuiltShare * hottest
		others -= hottest
	}
	if others > riseFactor*usual.gone*b.handled {
		b.otherKeys = others
	}
}

// addNeverCached counts unknown keys as other keys if they are many, and fills show that they exist.
// A few are the long tail of any traffic, and a page that does not exist has several.
func (usual wireLevels) addNeverCached(b *bucket, around series) {
	n := unknownMisses(b) - usual.unknown*b.handled - b.absent
	filled := around.sum(firstFills) * backlog(around)
	if n < b.wanted/4 || b.absent > largeShare*b.handled || filled < around.sum(newMisses)/4 {
		return
	}
	b.missed += n
	b.otherKeys += n
}

func (w wire) knowsKeys(s series) bool      { return s.measured(w.signals()...) }
func (w wire) knowsExpiries(b *bucket) bool { return b.measured(w.signals()...) }

func (wire) reloadedKeys(s series) float64 { return max(s.sum(gone), s.sum(firstFills)) }

func (w wire) fewKeys(s series) bool {
	keys := w.reloadedKeys(s)
	return keys < minEvents && s.sum(herdMisses) > (riseFactor-1)*keys
}

// Steady expiry is in the usual level, and a key that the service deleted is not counted as lost.
func (wire) steadyCauses() []signal { return []signal{redisEvicted} }

func (wire) newAbsentShare(t, s series) (float64, bool) {
	extra := s.sum(newMisses) - t.calmest(t.bySecond(newMisses, handled))*s.sum(foundRequests)
	return max(extra, 0) / s.sum(absent), true
}

func (wire) absentEvidence(s series) []string {
	requests := fmt.Sprintf("%s of requests (%s) were for keys that do not exist, and the cache did not stop them.",
		s.percent(absent, handled), s.perSecond(absent))
	if !s.measured(record.DBNotFound) {
		return []string{requests, "Without a database proxy, their queries cannot be seen."}
	}
	return []string{requests, fmt.Sprintf("%s of the queries that ran (%s) found nothing.",
		s.percent(dbNotFound, dbQueries), s.perSecond(dbNotFound))}
}

func (wire) hotKeyEvidence(s series) string {
	return fmt.Sprintf("One key that exists missed %s more times before it was filled, and was rebuilt again and again.",
		format.Number(s.sum(hottestMisses)))
}

func (wire) otherKeysEvidence(s series) (misses, spread string) {
	misses = fmt.Sprintf("%s of lookups (%s) missed for keys that exist.",
		s.percent(existing, wanted), s.perSecond(existing))
	return misses, plural(s.sum(gone), "key") + " that had been cached went missing."
}
