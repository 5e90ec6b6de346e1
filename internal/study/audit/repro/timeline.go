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
	Keys    []string // the ones under test
	Warm    []string // others, which exist and are read first
	Limit   float64  // of the expectation that decides
	Timeout time.Duration
}

// timelines gives, for each check that has a template, its values and whether it is faithful to this service.
// A timeline that could pass with the bug in place, or fail without it, is not.
var timelines = map[string]func(Facts) (_ values, faithful bool){
	"stampede":        stampede,
	"cancelled_fill":  cancelledFill,
	"absent_repeated": absentRepeated,
	"absent_random":   absentRandom,
	"redis_down":      redisOutage,
	"redis_silent":    redisOutage,
	"redis_slow":      redisSlow,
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
	if fill == nil || !f.suitsTimelines() {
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

// queriesShowMisses reports whether the first read of a key queries the database, and no later one does.
// That takes a Redis that is empty at the start of each run.
func (f Facts) queriesShowMisses() bool {
	cached, rebuild := f.Baseline.Cached, f.Baseline.Rebuild
	if cached.Queries == nil || rebuild == nil || rebuild.Queries == nil {
		return false
	}
	startsEmpty := f.Scenario.Proxies.Redis.StartsRedis() && !f.Baseline.Preloaded
	return startsEmpty && *cached.Queries < 0.01 && *rebuild.Queries >= 1
}

// oneMiss is for the timelines that follow the rebuild of one key, while the database is slow.
func (f Facts) oneMiss() (_ values, faithful bool) {
	v := values{Warm: f.Keys[:1], Keys: []string{f.RebuiltKey}}
	// The delay is added to every reply, so a rebuild of many queries would take many times as long.
	return v, f.RebuiltKey != "" && f.queriesShowMisses() && *f.Baseline.Rebuild.Queries < 1.5
}

// stampede needs a wide gap between the herd that was seen and one rebuild for each instance.
func stampede(f Facts) (values, bool) {
	v, faithful := f.oneMiss()
	v.Limit = float64(f.Rebuilds / 4)
	return v, faithful && f.Rebuilds >= 20
}

// cancelledFill's instants are written for clients that wait for a second.
func cancelledFill(f Facts) (values, bool) {
	v, faithful := f.oneMiss()
	return v, faithful && f.Scenario.Timeout == time.Second && f.Baseline.Rebuild.Latency < 0.1
}

// absentReads spaces the reads four rebuilds apart. Closer ones might share a query, and seem to have been cached.
func (f Facts) absentReads() (_ values, faithful bool) {
	if len(f.AbsentKeys) == 0 || !f.queriesShowMisses() {
		return values{}, false
	}
	rate := math.Floor(min(20, f.Baseline.UncachedRate, 1/(4*f.Baseline.Rebuild.Latency)))
	return values{Rate: rate, Warm: f.Keys[:1]}, rate >= minRate
}

func absentRepeated(f Facts) (values, bool) {
	v, faithful := f.absentReads()
	if !faithful {
		return v, false
	}
	v.Keys, v.Limit = f.AbsentKeys[:1], v.Rate/2
	return v, true
}

// absentRandom sends IDs above 2^32, so such an ID must be known to reach the database.
func absentRandom(f Facts) (values, bool) {
	v, faithful := f.absentReads()
	if !faithful {
		return v, false
	}
	v.Limit = v.Rate / 10
	id, err := strconv.ParseInt(f.AbsentKeys[0], 10, 64)
	return v, err == nil && id > 1<<32
}

// cachedReads takes few enough keys that two seconds of reads put nearly all of them in the cache.
// Its Limit is the fewest hits a second that show the reads to depend on Redis.
func (f Facts) cachedReads(rate float64) (_ values, faithful bool) {
	rate = math.Floor(rate)
	count := min(len(f.Keys), maxKeys, int(rate/2))
	return values{Rate: rate, Keys: f.Keys[:count], Limit: rate / 2}, rate >= minRate && rate <= maxRate
}

func redisOutage(f Facts) (values, bool) { return f.cachedReads(f.Baseline.UncachedRate) }

func redisSlow(f Facts) (values, bool) {
	return f.cachedReads(f.Baseline.Rate)
}
