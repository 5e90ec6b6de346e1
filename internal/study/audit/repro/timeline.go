package repro

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
)

// values fill in a timeline's template. Each template uses some of them.
type values struct {
	Rate    float64
	Keys    []string      // the ones under test
	Warm    []string      // others, which exist and are read first
	Limit   float64       // on a count
	Latency time.Duration // the limit on one

	Timeout, Fault, Duration time.Duration
}

// timelines gives, for each check that has a template, its values and whether it is faithful to this service.
// A timeline that could pass with the bug in place is not. So absent_repeated has none: a filter of IDs might stop
// the one key that it repeats, and still let deleted items through.
var timelines = map[string]func(Facts) (_ values, faithful bool){
	"stampede":       stampede,
	"cancelled_fill": cancelledFill,
	"absent_random":  absentRandom,
	"redis_down":     redisOutage,
	"redis_silent":   redisOutage,
	"redis_slow":     redisSlow,
}

const (
	// maxRate keeps a timeline within what a busy CI machine can send and serve.
	maxRate = 200
	// minRate gives a phase of a few seconds enough requests to judge.
	minRate = 5
	// maxKeys keeps a list of keys short enough to read.
	maxKeys = 20
	// fastRead is the most seconds that a cached read may take, if its own time is to be negligible beside a fault's.
	fastRead = 0.01
)

func timelineFor(check string, f Facts) (_ values, faithful bool) {
	fill := timelines[check]
	if fill == nil || f.EludesTimeline || !f.suitsTimelines() {
		return values{}, false
	}
	v, faithful := fill(f)
	v.Timeout = f.Scenario.Timeout
	looksSecret := func(key string) bool { return secret.Redact(key) != key }
	return v, faithful && !slices.ContainsFunc(slices.Concat(v.Keys, v.Warm), looksSecret)
}

// suitsTimelines holds what every timeline assumes.
func (f Facts) suitsTimelines() bool {
	rules := f.target().Outcomes
	if f.Reads.Request != nil {
		rules = slices.Concat(rules, f.Reads.Request.Outcomes)
	}
	// A placeholder counts against a timeline's availability, though the service did answer.
	hasPlaceholders := slices.ContainsFunc(rules, func(r loadgen.Rule) bool { return r.Is == "degraded" })
	// A service that outlives its runs may still be recovering from the time when the proxies were gone.
	startsAfresh := len(f.target().Command) > 0 && !f.target().Reference
	// A trace may give each request's method and path, which a list of keys cannot.
	listsKeys := len(f.Keys) > 0 && f.Reads.Keys.Trace == nil
	readsRedis := f.Scenario.Proxies.Redis != nil && !f.Baseline.LocalCache
	isQuick := f.Baseline.Cached.Latency < fastRead
	return startsAfresh && listsKeys && readsRedis && isQuick && !hasPlaceholders
}

// queriesShowMisses reports whether the first read of a key queries the database, and nothing else does.
// That takes a Redis that is empty at the start of each run.
func (f Facts) queriesShowMisses() bool {
	cached, rebuild := f.Baseline.Cached, f.Baseline.Rebuild
	if cached.Queries == nil || rebuild == nil || rebuild.Queries == nil || f.RebuiltKey == "" {
		return false
	}
	startsEmpty := f.Scenario.Proxies.Redis.StartsRedis() && !f.Baseline.Preloaded
	return startsEmpty && *cached.Queries == 0 && *rebuild.Queries >= 1
}

// stampede allows one rebuild, where the check allows one for each instance. A timeline has no control that would
// tell several instances from a herd that a few workers keep small.
func stampede(f Facts) (values, bool) {
	if !f.queriesShowMisses() {
		return values{}, false
	}
	queries := *f.Baseline.Rebuild.Queries
	v := values{Warm: f.Keys[:1], Keys: []string{f.RebuiltKey}, Limit: math.Floor(2 * queries)}
	// A small herd suggests a few worker processes, each of which would still rebuild once after a fix.
	// Each query is delayed, so many would outlast a lock.
	return v, f.Rebuilds >= 20 && queries <= 2
}

// cancelledFill's instants are written for clients that wait for a second, and for a quick rebuild.
func cancelledFill(f Facts) (values, bool) {
	v := values{Warm: f.Keys[:1], Keys: []string{f.RebuiltKey}}
	return v, f.queriesShowMisses() && f.Scenario.Timeout == time.Second && f.Baseline.Rebuild.Latency < 0.25
}

// absentRandom sends IDs from 1,100M to 2,100M, which is where the check makes them up if the real ones are small
// numbers. Its reads are a few rebuilds apart, since closer ones might share a query.
func absentRandom(f Facts) (values, bool) {
	if len(f.AbsentKeys) == 0 || !f.queriesShowMisses() {
		return values{}, false
	}
	rate := math.Floor(min(20, f.Baseline.UncachedRate, 1/(2*f.Baseline.Rebuild.Latency)))
	id, err := strconv.ParseInt(f.AbsentKeys[0], 10, 32)
	return values{Rate: rate, Warm: f.Keys[:1], Limit: rate / 10}, err == nil && id >= 1<<30 && rate >= minRate
}

// cachedReads takes few enough keys that two seconds of reads put nearly all of them in the cache.
// Its Limit is the fewest hits a second that show the reads to depend on Redis.
func (f Facts) cachedReads(rate float64) (_ values, faithful bool) {
	rate = math.Floor(rate)
	count := min(len(f.Keys), maxKeys, int(rate/2))
	return values{Rate: rate, Keys: f.Keys[:count], Limit: rate / 2}, rate >= minRate && rate <= maxRate
}

// redisOutage's fault outlasts the timeout of the last read that is judged, or its end would rescue that read.
func redisOutage(f Facts) (values, bool) {
	v, faithful := f.cachedReads(f.Baseline.UncachedRate)
	v.Fault = 3*time.Second + f.Scenario.Timeout.Round(time.Second)
	v.Duration = v.Fault + 2*time.Second
	return v, faithful && f.Scenario.Timeout <= 5*time.Second
}

// redisSlow has the check's limit: four and a half delays of 20 ms, beyond a read's own time.
func redisSlow(f Facts) (values, bool) {
	v, faithful := f.cachedReads(f.Baseline.Rate)
	v.Latency = time.Duration(90+1000*f.Baseline.Cached.Latency) * time.Millisecond
	return v, faithful
}
