package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"testing"

	"github.com/maypok86/otter/v2"
)

func zipfDraws(exponent float64, keys int) func() int {
	sums, sum := make([]float64, keys), 0.0
	for i := range sums {
		sum += math.Pow(float64(i+1), -exponent)
		sums[i] = sum
	}
	random := rand.New(rand.NewPCG(1, 2))
	return func() int { return 1 + sort.SearchFloat64s(sums, random.Float64()*sum) }
}

// LRU would be 4 to 11 points below otter on these.
func TestLocalCacheFollowsOtter(t *testing.T) {
	const size, seconds = 1000, 80 // at size requests a second
	for _, c := range []struct {
		exponent float64
		products int
	}{{0.7, 100_000}, {0.9, 20_000}, {1.2, 50_000}} {
		cache := otter.Must(&otter.Options[int, bool]{MaximumSize: size, Executor: func(upkeep func()) { upkeep() }})
		draw := zipfDraws(c.exponent, c.products)
		var cold, warm float64
		for i := range size * seconds {
			id := draw()
			switch _, hit := cache.GetIfPresent(id); {
			case !hit:
				cache.Set(id, true)
			case i < size*seconds/2:
				cold += 2.0 / size / seconds
			default:
				warm += 2.0 / size / seconds
			}
		}
		phases := estimated(t, `{duration: %ds, phases: {cold: 0s, warm: %ds}, data: {products: %d},
			traffic: {a: {rate: %d, keys: {zipf: %v}}},
			mitigations: {local_cache: {size: %[4]d, ttl: 24h, refresh: 0s}}}`,
			seconds, seconds/2, c.products, size, c.exponent).Phases
		within(t, fmt.Sprint(c, " from cold"), *phases[0].Run.LocalHitRatio, cold, 0.025)
		within(t, fmt.Sprint(c, " in the long run"), *phases[1].LongRun.LocalHitRatio, warm, 0.025)
	}
}

func TestLocalRefreshIsNoMissButReachesRedis(t *testing.T) {
	const scenario = `{duration: 1s, cache: {ttl: 1s}, database: {query_time: 0s}, service: {instances: 200},
		traffic: {a: {rate: 20k, keys: {ids: [1]}}},
		mitigations: {singleflight: true, local_cache: {ttl: 5m, refresh: %s}}}`
	refreshed := estimated(t, scenario, "1m").Phases[0].LongRun
	expiring := estimated(t, scenario, "0s").Phases[0].LongRun
	within(t, "hit ratio", *refreshed.LocalHitRatio, 1, 1e-9)
	near(t, "queries for refreshes", refreshed.DBDemand, 1/(1+60.0/200), 0.02)
	near(t, "misses without", (1-*expiring.LocalHitRatio)*20_000, 200.0/300, 0.01)
}
