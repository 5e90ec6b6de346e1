package record

import "slices"

// A Metric names something measured, or derived from what was.
type Metric string

// Counted by the generator for each stream. Offered is the sum of Outcomes.
const (
	Offered  Metric = "offered"
	OK       Metric = "ok"        // a real product
	NotFound Metric = "not_found" // a true 404
	Degraded Metric = "degraded"  // a placeholder
	Wrong    Metric = "wrong"     // a false 404 or another product
	Failed   Metric = "failed"    // an error or refusal
	TimedOut Metric = "timed_out" // no answer in time
	Unsent   Metric = "unsent"    // the generator's own failure
	// Unfinished requests were still within their timeout when the run was stopped.
	Unfinished Metric = "unfinished"

	Stale     Metric = "stale"      // of ok: older than an acknowledged write
	Completed Metric = "completed"  // answers that arrived in the window, late ones too
	Writes    Metric = "writes"     // of offered
	Retries   Metric = "retries"    // further attempts; never part of offered
	Resent    Metric = "resent"     // sent again because the server closed a kept connection; never part of offered
	Refused   Metric = "refused"    // of failed: no connection, or a full queue
	Reset     Metric = "reset"      // of failed: the connection broke
	Malformed Metric = "malformed"  // of failed: a reply that is not whole HTTP
	PoolWaits Metric = "pool_waits" // requests that found every allowed connection busy

	RetriesRefused Metric = "retries_refused" // further attempts that the retry budget did not allow
)

// Counted by the service or its servers, in the interval where it happened.
const (
	LocalHits    Metric = "local_hits"
	LocalMisses  Metric = "local_misses"
	RedisHits    Metric = "redis_hits"
	RedisMisses  Metric = "redis_misses"
	RedisErrors  Metric = "redis_errors"  // first lookups that got no answer
	RedisSkipped Metric = "redis_skipped" // of redis_errors: not tried, the breaker being open
	NullHits     Metric = "null_hits"     // of the hits: null markers
	ExpiredHits  Metric = "expired_hits"  // of redis_hits: logically expired values

	DBDemand   Metric = "db_demand"    // reads the service tried to make
	DBQueries  Metric = "db_queries"   // reads that ran
	DBShed     Metric = "db_shed"      // reads refused, and writes by db_concurrency; never part of db_demand
	DBNotFound Metric = "db_not_found" // of db_queries: no such row
	DBErrors   Metric = "db_errors"    // of db_demand: the server failed or was not there
	DBWrites   Metric = "db_writes"
	DBDistinct Metric = "db_distinct" // of db_demand: keys not asked for in the second before
	DBHottest  Metric = "db_hottest"  // of db_demand: the one key most asked for at that moment
	DBBusyTime Metric = "db_busy_us"  // microseconds that connections were held

	Served              Metric = "served"  // requests that reached the service
	Dropped             Metric = "dropped" // of served: given up, their client having gone
	IDRefusals          Metric = "id_refusals"
	BloomRefusals       Metric = "bloom_refusals"
	BloomFalsePositives Metric = "bloom_false_positives"
	LockWaits           Metric = "lock_waits"
	Refreshes           Metric = "refreshes"
	FallbackStale       Metric = "fallback_stale"
	FallbackSnapshot    Metric = "fallback_snapshot"
	ChangesMissed       Metric = "changes_missed" // peers' writes that an instance had to read from the change log

	RedisCommands Metric = "redis_commands" // from INFO, as are the rest
	RedisBusiest  Metric = "redis_busiest"  // commands on the busiest node
	RedisExpired  Metric = "redis_expired"
	RedisEvicted  Metric = "redis_evicted"
	RedisBytes    Metric = "redis_bytes_out"
)

// Counted on the wire, by the proxies in front of a user's servers. The wire gives some of the counts above too.
const (
	RedisReplies  Metric = "redis_replies" // commands answered, other than those that block on purpose
	RedisWaitTime Metric = "redis_wait_us" // microseconds that the service waited for those replies
	RedisDownTime Metric = "redis_down_us" // microseconds in which the service's way to Redis refused connections

	RepeatMisses  Metric = "repeat_misses"  // of redis_misses: the key had missed already, and was not yet filled
	ExpiredMisses Metric = "expired_misses" // of the other misses: the TTL that the key was written with had run out
	LostMisses    Metric = "lost_misses"    // of the other misses: the key was there before, and should still be
	Fills         Metric = "fills"          // writes of a key that had missed
	RepeatFills   Metric = "repeat_fills"   // of fills: another request had rebuilt the key since it went missing
	HerdMisses    Metric = "herd_misses"    // of repeat_misses: the key has been seen with a value, so it exists
	HottestMisses Metric = "hottest_misses" // of herd_misses: for the one key that had the most in that second

	DBSent     Metric = "db_sent"    // reads sent to the database, answered or not
	DBReplies  Metric = "db_replies" // reads and writes answered
	DBWaitTime Metric = "db_wait_us" // microseconds that the service waited for those replies
	DBDownTime Metric = "db_down_us" // microseconds in which the service's way to the database refused connections
)

// Gauges, read as each interval ends.
const (
	HarnessCPU    Metric = "harness_cpu" // cores in use; holds the service too on the direct link
	ServiceCPU    Metric = "service_cpu" // cores in use by a service in its own process
	RedisCPU      Metric = "redis_cpu"
	DBCores       Metric = "db_cores"       // cores in use by the real database server, whether or not it is modelled
	DBCPULimit    Metric = "db_cpu_limit"   // cores that it was allowed
	DBCPU         Metric = "db_cpu"         // db_cores / db_cpu_limit; a Window ends it at 1, which a burst may pass
	HarnessMemory Metric = "harness_memory" // resident bytes
	ServiceMemory Metric = "service_memory"
	RedisMemory   Metric = "redis_memory"
	QueueLength   Metric = "queue_length" // requests waiting for a worker
	DBOverdue     Metric = "db_overdue"   // connections on the wire that have waited over a second for an answer
)

// Gauges of the machine that cachedrill ran on, in cores. Each is the mean since its last reading.
const (
	MachineCPU  Metric = "machine_cpu"  // in use by any program, of those that cachedrill may use
	MachineIdle Metric = "machine_idle" // left over, within cachedrill's affinity mask and CPU quota
	CPUWait     Metric = "cpu_wait"     // threads of cachedrill and the reference service that waited for a core
	CPUWithheld Metric = "cpu_withheld" // stolen by the hypervisor, or throttled by a CPU quota
)

// Derived from the above. Percentiles are named p50, p99.9 and so on.
const (
	Availability  Metric = "availability"    // (ok + not_found) / offered
	LocalHitRatio Metric = "local_hit_ratio" // hits / (hits + misses)
	RedisHitRatio Metric = "redis_hit_ratio" // hits / (hits + misses + errors)
	DBWanted      Metric = "db_wanted"       // db_demand + db_shed
	RedisLatency  Metric = "redis_latency"   // redis_wait_us / redis_replies
	DBLatency     Metric = "db_latency"      // db_wait_us / db_replies
	Max           Metric = "max"
	Mean          Metric = "mean"
	StaleMax      Metric = "stale_max"

	// Of one fault.
	LostRequests  Metric = "lost"           // not given a true answer, from its start until recovery
	Recovery      Metric = "recovery"       // from its end until answers are back to normal
	RedisRecovery Metric = "redis_recovery" // from its end until Redis answers every lookup again
)

// The metrics of each kind, in the order that results show them.
var (
	Outcomes     = []Metric{OK, NotFound, Degraded, Wrong, Failed, TimedOut, Unsent, Unfinished}
	StreamCounts = []Metric{
		Offered, OK, NotFound, Degraded, Wrong, Failed, TimedOut, Unsent, Unfinished,
		Stale, Completed, Writes, Retries, RetriesRefused, Resent, Refused, Reset, Malformed, PoolWaits,
	}
	ServerCounts = slices.Concat([]Metric{
		LocalHits, LocalMisses, RedisHits, RedisMisses, RedisErrors, RedisSkipped, NullHits, ExpiredHits,
		DBDemand, DBQueries, DBShed, DBNotFound, DBErrors, DBWrites, DBDistinct, DBHottest, DBBusyTime,
		Served, Dropped, IDRefusals, BloomRefusals, BloomFalsePositives, LockWaits, Refreshes,
		FallbackStale, FallbackSnapshot,
		ChangesMissed,
		RedisCommands, RedisBusiest, RedisExpired, RedisEvicted, RedisBytes,
		RedisReplies, RedisWaitTime,
	}, WireCounts)
	// WireCounts are those of ServerCounts that only the wire gives.
	WireCounts = []Metric{
		RedisDownTime, RepeatMisses, ExpiredMisses, LostMisses, Fills, RepeatFills,
		HerdMisses, HottestMisses, DBSent, DBReplies, DBWaitTime, DBDownTime,
	}
	Gauges = []Metric{
		HarnessCPU, ServiceCPU, RedisCPU, DBCores, DBCPULimit, DBCPU,
		HarnessMemory, ServiceMemory, RedisMemory, QueueLength, DBOverdue,
		MachineCPU, MachineIdle, CPUWait, CPUWithheld,
	}
	machineGauges = []Metric{MachineCPU, MachineIdle, CPUWait, CPUWithheld}
	faultMetrics  = []Metric{LostRequests, Recovery, RedisRecovery}
)
