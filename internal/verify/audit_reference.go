package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/target/cache"
)

// What an audit should find in the reference service, as scenarios/audit/reference.yaml sets it up. All of it follows
// from docs/mitigations.md and target/cache. Change it when they change, and never to agree with an audit.
//
// Five checks pass in every case, since even the unprotected service lacks those failures at 200 requests/s:
//
//	cancelled_fill  A query that has begun runs to its end, and fills the cache (service.late_fill). That is a
//	                setting, and no mitigation would make up for it, so it is left on.
//	redis_down      After a Redis error a read goes to the database, which can take 5,000 a second.
//	redis_silent    The same, after 200 ms (service.redis.timeout). Those waits hold 40 of the 128 workers.
//	redis_slow      A cached read is one GET.
//	cold_start      Each miss fills the cache, and the database can take every read meanwhile.
//
// The rest fail as the cases below say, and otherwise pass.

// A referenceCase is the reference service without some mitigations.
type referenceCase struct {
	name  string
	off   []string
	fails reasons
}

// reasons says why each of some checks should fail.
type reasons map[shop.Bug]string

var unprotected = reasons{
	shop.Stampede:       "each miss queries the database",
	shop.AbsentRepeated: "only products are cached",
	shop.AbsentRandom:   "nothing but the database knows which well-formed IDs exist",
	shop.SameTTL:        "each product gets cache.ttl",
	shop.DBFlood:        "misses take all 50 connections, and the rest queue until their deadlines",
	shop.DBSlow:         "misses that wait for the database hold the workers that cached reads need",
	shop.StaleFill:      "a write deletes the key once, so a later fill of the old row stays",
}

// asUnprotected says that no mitigation is left against these failures.
func asUnprotected(bugs ...shop.Bug) reasons {
	fails := reasons{}
	for _, bug := range bugs {
		fails[bug] = unprotected[bug]
	}
	return fails
}

// without switches off some mitigations, and logical_expiry too, for the reason given in the case "all".
func without(names string, fails reasons) referenceCase {
	off := strings.Fields(names)
	return referenceCase{"without_" + strings.Join(off, "+"), append(off, "logical_expiry"), fails}
}

func referenceCases() []referenceCase {
	return []referenceCase{
		{"none", cache.MitigationNames(), unprotected},
		// The service would renew those TTLs before they ran out, but nothing on the wire says so.
		{"all", nil, reasons{shop.SameTTL: "on a user's Redis, logical_expiry gives each product the same backstop TTL"}},
		{"without_logical_expiry", []string{"logical_expiry"}, nil},

		without("bloom", asUnprotected(shop.AbsentRandom)), // null_cache stops only the IDs that repeat
		without("ttl_jitter", asUnprotected(shop.SameTTL)),
		without("invalidation", asUnprotected(shop.StaleFill)),
		// db_limit bounds a flood. But it does not see queries get slower, and breaker waits for them to fail.
		without("db_concurrency", asUnprotected(shop.DBSlow)),

		// Another mitigation does the same job.
		without("singleflight", nil), // mutex
		without("mutex", nil),        // singleflight, since there is one instance
		without("null_cache", nil),   // bloom
		without("id_check", nil),     // bloom
		without("db_limit", nil),     // db_concurrency
		without("singleflight mutex", asUnprotected(shop.Stampede)),
		without("bloom null_cache", asUnprotected(shop.AbsentRepeated, shop.AbsentRandom)),
		without("db_limit db_concurrency", asUnprotected(shop.DBFlood, shop.DBSlow)),

		// These spare a database that cannot take the whole load, and this one can.
		without("breaker", nil),
		without("fallback", nil),
		without("warmup", nil),
		without("local_cache", nil),

		// No check looks for what these prevent.
		without("drop_abandoned", nil), // a backlog
		without("early_refresh", nil),  // a wait at an expiry that can be seen coming
		without("hot_key_split", nil),  // a busy shard
		without("big_values", nil),     // values over 10 KB

		// A local cache keeps most reads from the wire, but it neither causes nor prevents any of the failures.
		without("local_cache breaker", nil),
		without("local_cache fallback", nil),
		without("local_cache bloom", asUnprotected(shop.AbsentRandom)),
		without("local_cache ttl_jitter", asUnprotected(shop.SameTTL)),
		without("local_cache invalidation", asUnprotected(shop.StaleFill)),
		without("local_cache db_concurrency", asUnprotected(shop.DBSlow)),
		without("local_cache singleflight mutex", asUnprotected(shop.Stampede)),
	}
}

func (c referenceCase) audit(j *auditJob) ([]row, error) {
	binary, err := filepath.Abs(j.binary)
	if err != nil {
		return nil, err
	}
	const script = "internal/verify/scenarios/audit/reference.sh"
	cmd := j.command(anyCore, script, "--rate", "200", "--redis", j.redis, "--out", j.auditDir())
	cmd.Env = append(os.Environ(),
		"CACHEDRILL="+binary, fmt.Sprint("BASE_PORT=", j.basePort), "OFF="+strings.Join(c.off, " "))
	found, err := j.audit(cmd)
	if err != nil {
		return nil, err
	}
	failing := slices.Sorted(maps.Keys(c.fails))
	rows, err := found.judgeTimed(failing)
	for _, bug := range failing {
		if err != nil {
			err = fmt.Errorf("%w\n%s should fail because %s", err, bug, c.fails[bug])
		}
	}
	return rows, err
}
