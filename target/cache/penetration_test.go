package cache

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func TestIDCheck(t *testing.T) {
	r := newFixture(t, `mitigations: {id_check: true}`)
	for _, id := range []catalog.ID{-1, 0, catalog.MaxID + 1, catalog.MaxID} {
		r.want(0, id, 0)
	}
	r.wantCounts(counts{record.IDRefusals: 3, record.DBDemand: 1})
}

func TestFilterFollowsBloomsFormula(t *testing.T) {
	const ids = 50_000
	for rate, bitsAnID := range map[float64]float64{0.01: 9.59, 0.001: 14.38, 0.0001: 19.17} {
		for _, blockBits := range []uint64{0, sharedBlockBits} {
			f := newBloomFilter(newBloomLayout(ids, rate, blockBits))
			if got := float64(64*len(f.words)) / ids; math.Abs(got-bitsAnID) > 0.01+float64(blockBits)/ids {
				t.Errorf("at %v: %.2f bits an ID, want %.2f", rate, got, bitsAnID)
			}
			for id := range catalog.ID(ids) {
				f.add(id + 1)
			}
			for id := range catalog.ID(ids) {
				if !f.mayContain(id + 1) {
					t.Fatalf("at %v: product %d is denied", rate, id+1)
				}
			}
			const expected = 150
			passed := 0
			for n := range catalog.ID(expected / rate) {
				if f.mayContain(absent + n) {
					passed++
				}
			}
			if passed < expected*3/4 || passed > expected*4/3 {
				t.Errorf("at %v, blocks of %d: %d false positives, want about %d", rate, blockBits, passed, expected)
			}
		}
	}
}

func TestBloomStopsIDsThatNeverRepeat(t *testing.T) {
	for _, shared := range []bool{false, true} {
		const text = `{data: {products: 420}, mitigations: {bloom: {false_positive: 5%%, shared: %t}}}`
		r := newFixture(t, fmt.Sprintf(text, shared))
		for n := range catalog.ID(400) {
			r.want(0, absent+n, 0)
			r.want(0, 1+n, 1)
		}
		passed := r.count(record.BloomFalsePositives)
		r.wantCounts(counts{
			record.BloomRefusals: 400 - passed, record.DBDemand: passed, record.RedisMisses: passed, record.RedisHits: 400,
		})
		if passed > 40 {
			t.Errorf("shared %t: %d of 400 passed a filter set to 5%%", shared, passed)
		}
	}
}

func TestBloomDeniesNothingBeforeItIsLoaded(t *testing.T) {
	r := newFixture(t, `mitigations: {bloom: true}`)
	load := newGate(t, 1)
	r.database.scans.Store(load)
	must(t, r.Restart(t.Context(), 0))
	r.want(0, 7, 1)
	load.open()
	eventually(t, "the filter refuses", func() bool { r.want(0, absent, 0); return r.count(record.BloomRefusals) > 0 })
}

func TestBloomLearnsOfOtherInstancesInserts(t *testing.T) {
	for _, bloom := range []string{"true", "{shared: true}"} {
		r := newFixture(t, `{service: {instances: 2}, mitigations: {bloom: `+bloom+`}}`)
		r.want(1, absent, 0)
		r.mustWrite(0, absent)
		r.want(1, absent, 1)

		r.down.Store(true)
		r.mustWrite(0, absent+1)
		r.down.Store(false)
		r.want(1, absent+1, 1)
		r.wantCounts(counts{record.BloomRefusals: 1})
	}
}

func TestSharedBloomLostWithRedis(t *testing.T) {
	r := newFixture(t, `mitigations: {bloom: {shared: true}}`)
	r.redis.FlushAll()
	r.mustWrite(0, absent) // its bits now make a filter that holds nothing else
	for id := range catalog.ID(100) {
		r.want(0, id+1, 1)
	}
	eventually(t, "the filter is back", func() bool { r.want(0, absent+1, 0); return r.count(record.BloomRefusals) > 0 })
	r.want(0, absent, 1)
}

func TestNullCacheStopsOnlyIDsThatRepeat(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 0}, mitigations: {null_cache: {ttl: 3m}}}`)
	for n := range catalog.ID(200) {
		r.want(0, absent+n, 0)
	}
	r.wantCounts(counts{record.DBQueries: 200, record.NullHits: 0})
	if keys := len(r.redis.Keys()); keys != 200 {
		t.Errorf("Redis holds %d keys, want a marker for each ID", keys)
	}
	for n := range catalog.ID(200) {
		r.want(0, absent+n%5, 0)
	}
	r.wantCounts(counts{record.DBQueries: 200, record.DBNotFound: 200, record.NullHits: 200, record.RedisHits: 200})
	if ttl := r.redis.TTL(r.productKey(absent)); ttl > 3*time.Minute || ttl < 2*time.Minute {
		t.Errorf("a marker's TTL is %v, want its own 3m", ttl)
	}
}

func TestEveryPathKeepsTheNullMarker(t *testing.T) {
	for others, layer := range map[string]record.Metric{
		"mutex: true":          record.RedisHits,
		"logical_expiry: true": record.RedisHits,
		"local_cache: true":    record.LocalHits,
	} {
		r := newFixture(t, `mitigations: {null_cache: true, `+others+`}`)
		r.want(0, absent, 0)
		r.want(0, absent, 0)
		r.wantCounts(counts{record.DBDemand: 1, record.NullHits: 1, layer: 1})
		if r.redis.TTL(r.productKey(absent)) == 0 {
			t.Errorf("with %s a marker never expires", others)
		}
	}
}

func TestAbsentTopFindsRepeatsAmongNoise(t *testing.T) {
	g := newFixture(t, `{}`)
	summary := &g.running()[0].absent
	for n := range catalog.ID(50_000) {
		summary.add(absent + n)
		if n%10 == 0 {
			summary.add(-1 - n%30/20) // -1 twice as often as -2
		}
	}
	top := g.AbsentTop(1)
	if len(top) != 1 || top[0].ID != -1 || top[0].Asked < 3200 || len(summary.asked) > absentTracked {
		t.Errorf("top is %v of %d tracked, want ID -1 about 3,333 times", top, len(summary.asked))
	}
}

// A read finds no row, the insert is acknowledged, and only then does the read store its marker.
func TestInsertOvertakesANullMarker(t *testing.T) {
	for _, others := range []string{
		"", "local_cache: true, singleflight: true", "invalidation: {strategy: update_first}",
	} {
		r := newFixture(t, `{service: {instances: 2}, mitigations: {null_cache: true, `+others+`}}`)
		g := r.gate(1)
		var slow sync.WaitGroup
		slow.Go(func() { r.want(0, absent, 0) })
		eventually(t, "the read has its answer", func() bool { return g.held.Load() == 1 })
		r.mustWrite(1, absent)
		r.want(0, absent, 1)
		g.open()
		slow.Wait()
		r.want(0, absent, 1)
		r.want(1, absent, 1)
	}
}

func TestNullMarkerThatSurvivesAnOutage(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, mitigations: {null_cache: true, local_cache: true}}`)
	r.want(0, absent, 0)
	r.down.Store(true)
	r.mustWrite(1, absent)
	r.down.Store(false)

	// A new process finds the same marker, and has heard no announcement.
	fresh, err := NewGroup(t.Context(), r.config, r.database, new(counter.Set))
	must(t, err)
	defer fresh.Close()
	if value, _ := r.redis.Get(r.productKey(absent)); !strings.HasPrefix(value, string(formNull)) {
		t.Fatalf("the marker did not survive: %q", value)
	}
	if _, err := fresh.Serve(t.Context(), 0, absent, false); err != nil {
		t.Errorf("a new process: %v", err)
	}
	r.want(0, absent, 1)
}
