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

// foundRequests are those that were not answered as not found.
func foundRequests(b *bucket) float64 { return max(b.handled-notFound(b), 0) }

func (wire) signals() []record.Metric {
	return []record.Metric{record.RedisHits, record.RedisMisses, record.HerdMisses, record.Fills}
}

// longestRebuild is how long after a miss its fill is looked for.
const longestRebuild = 10 * time.Second

// wireLevels are what one request usually causes.
type wireLevels struct {
	known, unknown   float64 // misses
	noRow, identical float64 // queries
	// busyPages says that an ordinary request makes many lookups, or runs queries that find no row.
	// An unfilled miss and an empty result then prove little.
	busyPages bool
	// fewLookups says that a request makes so few that one for an absent key would show among the misses.
	fewLookups bool
}

func (w wire) countMisses(t series) {
	t = t.whereMeasured(w.signals()...)
	up := t.filter(func(b *bucket) bool { return !b.redisDown() && lookups(b) > 0 })
	lookupsEach := lookupsPerRequest(up)
	for _, b := range t {
		b.handled = max(completed(b), lookups(b)/lookupsEach)
		b.wanted = max(lookups(b), b.handled)
		b.expiries = max(b.count(record.RedisExpired), b.count(record.ExpiredMisses))
	}
	usual := usualLevels(up)
	for _, b := range t {
		b.absent = usual.absentRequests(b, t.between(b.From, b.From+time.Second))
		b.missed = b.absent + knownMisses(b) + redisErrors(b)
		if b.redisDown() {
			continue
		}
		// A miss is followed by its queries soon, and by its fill later.
		around := t.between(b.From-time.Second, b.Until()+2*time.Second)
		usual.splitKnown(b, around, t.between(around.from(), b.Until()+longestRebuild))
		usual.addNeverCached(b, around)
	}
}

// lookupsPerRequest is at least 1. Where a request makes few lookups, one for an absent key stops after the first
// or second. The mean of both sorts would then make the ordinary requests seem more than they are.
func lookupsPerRequest(t series) float64 {
	each := max(t.ratio(lookups, offered), 1)
	ordinary := t.filter(func(b *bucket) bool { return notFound(b) <= largeShare*b.offered })
	if each <= manyLookups {
		each = max(each, ordinary.ratio(lookups, offered))
	}
	return each
}

func usualLevels(t series) wireLevels {
	fewLookups := t.quantile(0.9, t.bySecond(lookups, offered)) <= manyLookups
	usual := wireLevels{
		fewLookups: fewLookups,
		known:      t.calmest(t.bySecond(knownMisses, handled)),
		identical:  t.calmest(t.bySecond(dbHottest, handled)),
		unknown:    t.levelBesideNotFound(0.1, unknownMisses),
		noRow:      t.levelBesideNotFound(0.1, dbNotFound),
		busyPages:  !fewLookups,
	}
	// Requests for absent keys that the cache stops run no query, so allowing them one hides the usual level.
	// The times with few of them show it, if there are any.
	ordinary := t.filter(func(b *bucket) bool { return notFound(b) <= largeShare*b.handled })
	if len(ordinary) == 0 {
		ordinary = t
	}
	// The calmest second understates a level that is high, and the difference would pass for a rise.
	// So that is the median.
	if max(usual.noRow, ordinary.levelBesideNotFound(0.1, dbNotFound)) > routineLevel {
		usual.busyPages, usual.noRow = true, ordinary.levelBesideNotFound(0.5, dbNotFound)
	}
	return usual
}

const (
	// routineLevel is how often a request must cause something, even at the calmest, for that to be routine.
	routineLevel = 0.25
	manyLookups  = 5
)

// levelBesideNotFound is a quantile of how many events a request causes, other than one that ends as not found.
// Those are allowed one event each, so that a scraper which never pauses does not become the usual level.
func (s series) levelBesideNotFound(q float64, events signal) float64 {
	rest := func(b *bucket) float64 { return events(b) - notFound(b) }
	return max(s.quantile(q, s.bySecond(rest, foundRequests)), 0)
}

// beyond is the events that the usual level of the requests that were found does not account for.
func beyond(level float64, events signal) signal {
	return func(b *bucket) float64 { return events(b) - level*foundRequests(b) }
}

// backlog is how many keys missed for each query that ran, or 1 while the database keeps up. A saturated
// database runs only a sample of what the service wants, and the wire does not see the rest.
func backlog(s series) float64 { return max(s.ratio(firstMisses, dbQueries), 1) }

// absentRequests counts the requests for keys that do not exist, and that the cache did not stop.
// The answers and the servers must agree, since a filter or a cached marker also answers "not found".
func (usual wireLevels) absentRequests(b *bucket, second series) float64 {
	suspected, extraMisses := notFound(b), beyond(usual.unknown, unknownMisses)(b)
	var reachedServer float64
	switch {
	case second.measured(record.DBNotFound):
		// A request may time out before its 404, or a service may answer 200. Its miss is still never filled.
		if !usual.busyPages {
			suspected = max(suspected, min(extraMisses-b.count(record.Fills), b.handled))
		}
		reachedServer = b.handled * second.ratio(beyond(usual.noRow, dbNotFound), handled) * backlog(second)
		// Where ordinary queries find no row, a rise that chance could give needs misses to bear it out.
		byChance := lessChance(second.sum(dbNotFound)) <= usual.noRow*second.sum(foundRequests)
		if usual.busyPages && usual.fewLookups && byChance {
			reachedServer = min(reachedServer, extraMisses)
		}
	case b.measured(record.DBQueries):
		reachedServer = min(extraMisses, dbQueries(b))
	default:
		reachedServer = extraMisses
	}
	return max(min(suspected, reachedServer), 0)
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
	if others > riseFactor*usual.known*b.handled {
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

// Keys that reached their TTL are no cold cache, unless about as many were lost beside them.
// A key that the service deleted counts as neither.
func (wire) steadyCauses() []signal {
	mostlyExpired := func(b *bucket) float64 { return b.count(record.ExpiredMisses) - b.count(record.LostMisses) }
	return []signal{redisEvicted, mostlyExpired}
}

// A new key shows as a new miss or, where absent keys are never looked up in Redis, as a new query.
func (wire) newAbsentShare(t, s series) (float64, bool) {
	extra := func(of signal) float64 { return s.sum(beyond(t.levelBesideNotFound(0.1, of), of)) }
	newKeys := max(extra(newMisses), 0)
	// Redis is the better witness: a query counts as new again after a second, and other statements add theirs.
	if lookedUp := extra(unknownMisses) >= s.sum(absent)/2; !lookedUp {
		newKeys = max(newKeys, extra(dbDistinct))
	}
	return newKeys / s.sum(absent), true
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
	return misses, "A key that had been cached went missing " + plural(s.sum(gone), "time") + "."
}
