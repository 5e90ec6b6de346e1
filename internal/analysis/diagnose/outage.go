package diagnose

import (
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

var redisRefusing = count(record.RedisDownTime)

// outages finds the times when Redis did not answer lookups.
func (t timeline) outages() (episodes []Episode) {
	for _, s := range t.groupBy((*bucket).redisDown, nil) {
		refusing := time.Duration(s.sum(redisRefusing)) * time.Microsecond
		silence := s.filter(func(b *bucket) bool { return b.silent }).sum(seconds)
		var evidence []string
		switch {
		// Clients that are refused send no lookups, so the errors that the wire counts are only a few of them.
		case refusing >= minRefusing:
			evidence = []string{"Redis refused connections for " + format.Duration(refusing) + "."}
		// Behind a local cache, a whole outage is few errors beside the requests.
		case s.isSignificant(redisErrors) || s.sum(redisErrors) >= max(s.rate(lookups)/10, minEvents):
			evidence = s.errorEvidence()
		case silence > 0:
			evidence = []string{"Redis was asked, and gave no reply for " + format.Seconds(silence) + "."}
		default:
			continue
		}
		episodes = append(episodes, t.episode(Outage, s, append(evidence, s.databaseEvidence()...)...))
	}
	return episodes
}

// minRefusing is the shortest time of refused connections that is an outage.
const minRefusing = 100 * time.Millisecond

func (s series) errorEvidence() []string {
	evidence := []string{fmt.Sprintf("Redis lookups got an error or no answer at %s.", s.perSecond(redisErrors))}
	if s.measured(record.RedisHits, record.RedisMisses) {
		evidence[0] = fmt.Sprintf("%s of Redis lookups (%s) got an error or no answer.",
			s.percent(redisErrors, lookups), s.perSecond(redisErrors))
	}
	if s.sum(redisSkipped) > 0 {
		evidence = append(evidence, "An open breaker kept "+s.percent(redisSkipped, redisErrors)+" of those from trying.")
	}
	return evidence
}

// redisDown reports whether Redis refused connections, was silent, or left over 1% of lookups unanswered.
// Where the answered ones were not counted, the requests stand in for them.
func (b *bucket) redisDown() bool {
	tried := lookups(b)
	if !b.measured(record.RedisHits, record.RedisMisses) {
		tried = b.handled
	}
	return b.refused || b.silent || lessChance(redisErrors(b)) > tried/100
}

// markRefusals marks the buckets in which Redis refused connections. A node that stays dead after a failover
// goes on refusing, but the service gets its usual answers from another. Replies would not show that, since
// a client that finds no primary asks a Sentinel for each request.
func (t timeline) markRefusals() {
	answered := count(record.RedisHits, record.RedisMisses)
	usual := t.filter(func(b *bucket) bool { return redisRefusing(b) == 0 }).ratio(answered, offered)
	for _, b := range t.series {
		throughout := redisRefusing(b)/1e6 >= 0.9*seconds(b)
		second := t.between(b.From, b.From+time.Second)
		served := answered(b) > 0 && usual > 0 && second.ratio(answered, offered) >= 0.9*usual
		b.refused = redisRefusing(b) > 0 && (!throughout || !served)
	}
}

// markSilences marks the stretches of a second or more in which Redis owed replies and gave none. A client with a
// long timeout counts no error meanwhile. What ends the stretch shows that Redis was asked: errors, or replies that
// waited for most of it. If later replies take as long again, Redis is slow and not silent.
func (t timeline) markSilences() {
	noReply := func(b *bucket) bool { return b.measured(record.RedisReplies) && redisServer.replies(b) == 0 }
	for _, stretch := range t.stretches(noReply) {
		length := stretch.sum(seconds)
		if length < episodeGap.Seconds() {
			continue
		}
		withEnd := t.between(stretch.from(), stretch.until()+time.Nanosecond)
		later := t.between(withEnd.until(), withEnd.until()+2*episodeGap)
		// A machine that stalls holds up replies too, but its requests count as the generator's lag, not as slow.
		waited := withEnd.sum(redisServer.waited) >= length/2 && stretch.sum(lostOrSlow) >= minEvents/2
		// The wire withholds its count of errors while clients find no server.
		turnedAway := stretch.measured(record.RedisDownTime) && len(stretch.whereMeasured(record.RedisErrors)) == 0
		if withEnd.sum(redisErrors) > 0 || turnedAway || waited && redisServer.meanWait(later) < length/4 {
			for _, b := range stretch {
				b.silent = true
			}
		}
	}
}
