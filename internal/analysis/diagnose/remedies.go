package diagnose

import "cmp"

// remedies are the mitigations that fit each kind, the most direct first.
var remedies = map[Kind][]string{
	Penetration:  {"bloom", "id_check"},
	Breakdown:    {"singleflight", "mutex", "logical_expiry", "early_refresh"},
	Avalanche:    {"ttl_jitter", "logical_expiry", "db_limit", "local_cache"},
	Outage:       {"breaker", "fallback", "db_limit", "local_cache"},
	ColdCache:    {"warmup", "db_limit", "singleflight"},
	SlowRedis:    {"breaker", "local_cache", "drop_abandoned"},
	SlowDatabase: {"db_concurrency", "fallback", "drop_abandoned", "breaker"},
}

// RemedyName describes a mitigation for a service that lacks the reference service's settings.
func RemedyName(mitigation string) string { return cmp.Or(remedyNames[mitigation], mitigation) }

var remedyNames = map[string]string{
	"bloom": "Bloom filter", "id_check": "ID validation", "null_cache": "negative caching",
	"singleflight": "request coalescing", "mutex": "rebuild lock", "logical_expiry": "stale-while-revalidate",
	"early_refresh": "early refresh", "ttl_jitter": "TTL jitter", "db_limit": "database rate limit",
	"local_cache": "in-process cache", "breaker": "circuit breaker", "warmup": "warm-up",
	"db_concurrency": "database concurrency limit", "drop_abandoned": "dropping abandoned requests",
}
