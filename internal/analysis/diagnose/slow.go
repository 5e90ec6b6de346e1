package diagnose

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A server is Redis or the database, as the service waits for it. Both signals are 0 unless both were measured.
type server struct {
	waited, replies signal // seconds, and the replies that they were spent on
}

var (
	redisServer = timedBy(timing{record.RedisWaitTime, []record.Metric{record.RedisReplies}})
	dbServer    = timedBy(
		timing{record.DBBusyTime, []record.Metric{record.DBQueries, record.DBWrites}},
		timing{record.DBWaitTime, []record.Metric{record.DBReplies}})
)

// A timing is a count of microseconds and the counts of what took them, of which the first is needed.
type timing struct {
	micros  record.Metric
	replies []record.Metric
}

// timedBy reads the first of the timings that a bucket has.
func timedBy(timings ...timing) server {
	read := func(b *bucket) (waited, replies float64) {
		for _, t := range timings {
			if b.measured(t.micros, t.replies[0]) {
				return b.count(t.micros) / 1e6, b.count(t.replies...)
			}
		}
		return 0, 0
	}
	return server{
		waited:  func(b *bucket) float64 { waited, _ := read(b); return waited },
		replies: func(b *bucket) float64 { _, replies := read(b); return replies },
	}
}

// meanWait is in seconds, and 0 if there was no reply.
func (v server) meanWait(s series) float64 { return s.ratio(v.waited, v.replies) }

const (
	// A server is slow once its delay costs a request minDelay, but no sooner than each reply is minReplyDelay late.
	minDelay, minReplyDelay = 20 * time.Millisecond, 2 * time.Millisecond
	// maxMachineDelay is the most that a starved machine is taken to add to the mean wait.
	maxMachineDelay = 50 * time.Millisecond
	// minSlowTime tells a slow server from one that paused.
	minSlowTime = 1500 * time.Millisecond
)

// slowRedis finds the times when Redis answered, but late.
func (t timeline) slowRedis() (episodes []Episode) {
	spells, otherwise := t.slowSpells(redisServer, dbServer, (*bucket).redisDown)
	for _, s := range spells {
		evidence := []string{"Redis was slow: a reply took " + redisServer.againstUsual(s, otherwise)}
		if each := t.repliesEach(redisServer); each >= 2 {
			evidence = append(evidence, "A request makes about "+format.Number(each)+" commands.")
		}
		episodes = append(episodes, t.slowEpisode(SlowRedis, redisServer, s, evidence...))
	}
	return episodes
}

// slowDatabase finds the times when the database answered late. If one of the known episodes flooded it,
// that becomes part of the episode's evidence.
func (t timeline) slowDatabase(known []Episode) (episodes []Episode) {
	spells, otherwise := t.slowSpells(dbServer, redisServer, nil)
	for _, s := range spells {
		if i := t.floodedBy(s, known); i >= 0 {
			known[i].Evidence = append(known[i].Evidence, "A query took "+dbServer.againstUsual(s, otherwise))
			continue
		}
		slowness := []string{slowDatabaseEvidence(s, otherwise)}
		evidence := slices.Concat(slowness, t.baseline().loadEvidence(s), s.databaseEvidence())
		episodes = append(episodes, t.slowEpisode(SlowDatabase, dbServer, s, evidence...))
	}
	return episodes
}

func slowDatabaseEvidence(s series, otherwise float64) string {
	return "The database was slow: a query took " + dbServer.againstUsual(s, otherwise)
}

// floodedBy gives the index of the episode that slowed the database with more, or heavier, work, or -1.
// Either the two began together, or the database ran twice its usual number of queries.
func (t timeline) floodedBy(s series, known []Episode) int {
	earlier := t.between(0, s.from())
	busier := s.rate(dbServer.replies) >= 2*earlier.calmest(earlier.bySecond(dbServer.replies, seconds))
	return slices.IndexFunc(known, func(e Episode) bool {
		together := (e.From - s.from()).Abs() <= 2*episodeGap
		meanwhile := e.From < s.until() && s.from() < e.Until+episodeGap
		return meanwhile && (together || busier && e.From <= s.from()) && !t.recoveredUnder(e, s)
	})
}

// recoveredUnder reports whether a slow spell ended while absent keys kept the database as busy as before.
// They are the same work throughout, so they did not slow it. The rebuilds of other episodes vary in cost.
func (t timeline) recoveredUnder(e Episode, spell series) bool {
	after := t.between(spell.until(), e.Until)
	keptUp := func(of signal) bool { return after.rate(of) >= nearlyAll*spell.rate(of) }
	return e.Kind == Penetration && after.sum(seconds) >= episodeGap.Seconds() && keptUp(absent) && keptUp(dbQueries)
}

// slowSpells finds where a server's replies took several times as long as usual, by enough to matter, and for long.
// It also gives the median wait at other times.
//
// A machine with no core to spare delays the replies of every server, and whoever times them. There the delay must
// be larger, and well over that of the other server.
func (t timeline) slowSpells(v, other server, masked func(*bucket) bool) (spells []series, otherwise float64) {
	usual := t.usualWait(v)
	// A short wait on a starved machine may be all the machine's. A long one is the server's own work.
	othersWork := t.usualWait(other)
	if othersWork < minDelay.Seconds() {
		othersWork = 0
	}
	floor := max(minDelay.Seconds()/max(t.repliesEach(v), 1), minReplyDelay.Seconds())
	unseen := func(b *bucket) bool { return v.replies(b) == 0 || masked != nil && masked(b) }
	groups := t.groupBy(func(b *bucket) bool {
		wait, least := v.meanWait(series{b}), floor
		if b.starved() {
			machines := min(other.meanWait(series{b})-othersWork, maxMachineDelay.Seconds())
			least = max(riseFactor*floor, 2*machines-usual)
		}
		return !unseen(b) && hasSlowed(usual, wait) && wait-usual >= least
	}, unseen)
	slowed := map[*bucket]bool{}
	for _, b := range slices.Concat(groups...) {
		slowed[b] = true
	}
	otherwise = t.filter(func(b *bucket) bool { return !slowed[b] }).quantile(0.5, per(v.waited, v.replies))
	return slices.DeleteFunc(groups, func(s series) bool {
		// Replies come in waves when each takes longer than a bucket.
		covered := s.sum(func(b *bucket) float64 { return max(seconds(b), v.meanWait(series{b})) })
		span := (s.until() - s.from()).Seconds()
		brief := min(covered, span) < minSlowTime.Seconds() || covered < span/2
		// Waits that wander have a calmest tenth too, but no spell stands out from the rest.
		return brief || s.sum(v.replies) < minEvents || v.meanWait(s) < 2*otherwise
	}), otherwise
}

// hasSlowed takes two waits in seconds. Doubling is enough where that alone would make a request slow.
func hasSlowed(usual, wait float64) bool {
	return wait >= riseFactor*usual || wait >= 2*usual && wait-usual >= leastSlowOver.Seconds()
}

// starved reports whether the machine is known to have had under a tenth of a core to spare.
func (b *bucket) starved() bool {
	idle, known := b.Value(record.MachineIdle)
	return known && idle < 0.1
}

func (t timeline) usualWait(v server) float64 { return t.calmest(t.bySecond(v.waited, v.replies)) }

func (t timeline) repliesEach(v server) float64 { return t.ratio(v.replies, offered) }

// againstUsual words the mean wait in a series, beside what it is otherwise.
func (v server) againstUsual(s series, otherwise float64) string {
	return format.Seconds(v.meanWait(s)) + ", against " + format.Seconds(otherwise) + " otherwise."
}

// slowEpisode starts one wait before its series, since a wait is counted when it ends.
func (t timeline) slowEpisode(kind Kind, v server, s series, evidence ...string) Episode {
	wait := time.Duration(v.meanWait(s[:1]) * float64(time.Second))
	return t.episode(kind, t.between(min(s.from()+s[0].Length/2-wait, s.from()), s.until()), evidence...)
}
