package audit

import (
	"cmp"
	"context"
	"slices"
)

// A check is an experiment that looks for one failure.
type check struct {
	name, title string
	run         func(*auditor, context.Context) result
	// order is its place among the experiments. Those that may leave a service unwell come last.
	order                     int
	needsDatabase, needsWrite bool

	fix       string
	reference string // the reference service's file that has the fix
}

// checks lists the checks, in the order in which they are reported.
func checks() []check {
	return []check{
		{
			name: "stampede", title: "A hot key is lost", run: (*auditor).checkStampede, order: 2,
			fix: "Let one request rebuild a lost key while the others wait for its result: " +
				"singleflight within each instance, or a short lock in Redis across them.",
			reference: "target/cache/singleflight.go",
		},
		{
			name: "cancelled_fill", title: "A rebuild outlasts its client", run: (*auditor).checkCancelledFill, order: 5,
			needsDatabase: true,
			fix: "Detach the rebuild from its request. Give it a deadline of its own, longer than the clients', " +
				"and store its result even if nobody waits for it.",
			reference: "target/cache/path.go",
		},
		{
			name: "absent_repeated", title: "A dead link is followed often", run: (*auditor).checkAbsentRepeated, order: 4,
			needsDatabase: true,
			fix:           "Cache \"not found\" too, for a minute or two, and delete that marker when the item is created.",
			reference:     "target/cache/null_cache.go",
		},
		{
			name: "absent_random", title: "A scraper guesses IDs", run: (*auditor).checkAbsentRandom, order: 3,
			needsDatabase: true,
			fix: "Refuse IDs that cannot exist before asking the database, with a Bloom filter or a set of all IDs. " +
				"Caching \"not found\" does not stop IDs that never repeat.",
			reference: "target/cache/bloom.go",
		},
		{
			name: "same_ttl", title: "Many keys are written together", run: (*auditor).checkSameTTL, order: 1,
			fix:       "Add a random 10 to 20% to each TTL, in any job that warms the cache too.",
			reference: "target/cache/ttl_jitter.go",
		},
		{
			name: "redis_down", title: "Redis refuses connections", run: (*auditor).checkRedisDown, order: 10,
			fix: "Treat a Redis error as a miss, and do not wait to reconnect. " +
				"Answer from a stale copy, or from the database behind a limit.",
			reference: "target/cache/fallback.go",
		},
		{
			name: "redis_silent", title: "Redis says nothing", run: (*auditor).checkRedisSilent, order: 11,
			fix: "Give Redis calls a timeout far below the request's, such as 100 ms, with no retries. " +
				"Add a circuit breaker, so that later calls do not wait at all.",
			reference: "target/cache/breaker.go",
		},
		{
			name: "redis_slow", title: "Redis is slow", run: (*auditor).checkRedisSlow, order: 7,
			fix: "Fetch a request's keys in one round trip, with MGET or a pipeline, " +
				"and have enough connections and workers that none is waited for.",
			reference: "target/cache/redis_batch.go",
		},
		{
			name: "db_flood", title: "Every read misses", run: (*auditor).checkDBFlood, order: 8,
			needsDatabase: true,
			fix: "Limit the rebuilds that run at once, or each second, to what the database can take. " +
				"Refuse the rest at once, or answer them from a stale copy.",
			reference: "target/cache/db_limit.go",
		},
		{
			name: "db_slow", title: "The database stalls", run: (*auditor).checkDBSlow, order: 9,
			needsDatabase: true,
			fix: "Let only a share of the workers wait for the database, and refuse misses beyond that (a bulkhead). " +
				"Make no query for a cached read.",
			reference: "target/cache/db_concurrency.go",
		},
		{
			name: "cold_start", title: "The cache is emptied", run: (*auditor).checkColdStart, order: 12,
			fix: "Rebuild any key when it is missed, and not only at start-up. " +
				"Load the hottest keys again in the background, at a bounded rate.",
			reference: "target/cache/warmup.go",
		},
		{
			name: "stale_fill", title: "A write overtakes a fill", run: (*auditor).checkStaleFill, order: 6,
			needsWrite: true,
			fix: "Take a lease before the query, and store the value only if no write has voided it. " +
				"A second delete, a moment after the write, at least keeps the harm short.",
			reference: "target/cache/invalidation.go",
		},
	}
}

// Names lists the checks, in the order in which they are reported.
func Names() (names []string) {
	for _, c := range checks() {
		names = append(names, c.name)
	}
	return names
}

func inRunOrder() []check {
	return slices.SortedFunc(slices.Values(checks()), func(a, b check) int { return cmp.Compare(a.order, b.order) })
}
