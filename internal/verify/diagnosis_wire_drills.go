package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
)

// A wireService is set up by a script, which takes the arguments of cachedrill run.
type wireService struct {
	name, script string
	hasCounters  bool     // it is the reference service
	settings     []string // for --set: a healthy day
	drills       []wireDrill
}

// A wireDrill adds one cause to the healthy day, at faultAt. What it wants follows from the fault and from
// the service's code, never from what the diagnosis said.
type wireDrill struct {
	name         string
	want         diagnose.Kind   // empty if nothing should be named
	consequences []diagnose.Kind // that the cause may truly bring about
	settings     []string
	once         bool // a second way to the same cause, tried in the first round only
}

const (
	faultAt           = 3 * time.Second
	referenceName     = "reference"
	referenceScenario = "wire/reference.yaml"
)

func (s wireService) flags(d wireDrill, seed int) []string {
	flags := []string{"--seed", fmt.Sprint(seed)}
	common := []string{"duration=8s", "phases={all: 0s}", "expect=[]", "faults=[]", "max_lag=1s"}
	for _, settings := range [][]string{common, s.settings, d.settings} {
		for _, setting := range settings {
			flags = append(flags, "--set", setting)
		}
	}
	return flags
}

func fault(settings string) string { return fmt.Sprintf("faults=[{at: %v, %s}]", faultAt, settings) }

// commonDrills are those that differ between services only in their figures.
func commonDrills(scraperRate, keysToExpire int, redisDelay, databaseDelay string) []wireDrill {
	scraper := fmt.Sprintf("traffic.scraper={from: %v, rate: %d, keys: {absent: random}}", faultAt, scraperRate)
	return []wireDrill{
		{name: healthyDrill},
		{name: "absent-keys", want: diagnose.Penetration, settings: []string{scraper}},
		{
			name: "mass-expiry", want: diagnose.Avalanche,
			settings: []string{fault(fmt.Sprint("kind: expire, top: ", keysToExpire))},
		},
		{name: "flush", want: diagnose.ColdCache, settings: []string{fault("kind: flush")}},
		{
			name: "dead-redis", want: diagnose.Outage, settings: []string{fault("for: 2s, kind: redis_kill")},
			consequences: []diagnose.Kind{diagnose.ColdCache}, // it comes back empty
		},
		{
			name: "slow-redis", want: diagnose.SlowRedis,
			settings: []string{fault("for: 4s, kind: redis_latency, latency: " + redisDelay)},
		},
		{
			name: "slow-database", want: diagnose.SlowDatabase,
			settings: []string{fault("for: 4s, kind: db_latency, latency: " + databaseDelay)},
		},
	}
}

func wireServices() []wireService {
	// Both shops have 1,000 products. The first few are costly to rebuild, and are kept for the stampede.
	shop := []string{"settle=3s", `traffic={
		shoppers: {rate: 120, keys: {offset: 100, zipf: 0.6, top: 60}},
		long-tail: {rate: 8, keys: {offset: 200, uniform: 800}},
		dead-links: {rate: 1, keys: {absent: random}}}`}
	bestSeller := "traffic.best-seller={rate: 100, keys: {ids: [1]}}"
	shopDrills := func(more ...wireDrill) []wireDrill {
		return append(commonDrills(50, 500, "60ms", "150ms"), append(more,
			// What was cached as the settling load began expires by its own TTL, with no fault.
			wireDrill{name: "same-ttl", want: diagnose.Avalanche, settings: []string{"target.env.CACHE_TTL='6'"}, once: true},
			wireDrill{
				name: "silent-redis", want: diagnose.Outage, once: true,
				settings: []string{fault("for: 3s, kind: redis_blackhole")},
			})...)
	}

	return []wireService{
		{
			name: "mediawiki", script: "examples/mediawiki/drill.sh",
			settings: []string{
				"settle=7s", "duration=9s", "traffic={readers: {rate: 10, keys: {offset: 1, zipf: 0.6, top: 12}}}",
			},
			// It has no lock on parsing without PoolCounter, and page 1 takes about a second to parse.
			drills: append(commonDrills(6, 500, "15ms", "40ms"), wireDrill{
				name: "stampede", want: diagnose.Breakdown, settings: []string{
					"duration=11s", "traffic.readers.rate=4",
					// It is quiet while the cache warms, or that would be a stampede too.
					"traffic.featured={arrivals: uniform, rate: [{at: 0s, rate: 1}, {at: 1s, rate: 12}], keys: {ids: [1]}}",
					// The parser cache knows it by its row in the page table, the fourth.
					"target.redis_key='app:pcache:idoptions:{key}'", fault("kind: expire, ids: [4]"),
				},
			}),
		},
		{
			name: "django", script: "examples/django/drill.sh", settings: shop,
			// cache_page has no lock, and keeps two keys for a page.
			drills: shopDrills(wireDrill{
				name: "stampede", want: diagnose.Breakdown, settings: []string{bestSeller, fault("kind: expire, top: 2")},
			}),
		},
		{
			name: "go-cache", script: "examples/go-cache/drill.sh", settings: shop,
			// Its Once makes the callers share one rebuild, so there is no stampede to name.
			drills: shopDrills(wireDrill{name: "stampede", settings: []string{bestSeller, fault("kind: expire, top: 1")}}),
		},
		{
			name: referenceName, script: "internal/verify/scenarios/wire/reference.sh", hasCounters: true,
			drills: referenceDrills(),
		},
	}
}

// referenceDrills spare Redis's data, since cachedrill serve stops if its keys are removed.
func referenceDrills() []wireDrill {
	losesData := func(d wireDrill) bool { return d.want == diagnose.ColdCache || d.want == diagnose.Outage }
	newcomers := fmt.Sprintf("traffic.newcomers={from: %v, rate: 800, keys: {offset: 2000, uniform: 400}}", faultAt)
	return append(slices.DeleteFunc(commonDrills(500, 1000, "100ms", "300ms"), losesData),
		wireDrill{name: "cold-keys", want: diagnose.ColdCache, settings: []string{newcomers}},
		wireDrill{name: "dead-redis", want: diagnose.Outage, settings: []string{fault("for: 2s, kind: redis_down")}},
		wireDrill{
			name: "stampede", want: diagnose.Breakdown,
			settings: []string{"traffic.best-seller={rate: 2k, keys: {ids: [1]}}", fault("kind: expire, top: 1")},
		})
}
