package cache

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// newFixtureThatRead starts a service that has long served even reads of the products from first to last.
func newFixtureThatRead(t *testing.T, first, last catalog.ID, text string) *fixture {
	t.Helper()
	c := configOf(t, text)
	c.History = History{{First: first, Last: last, Share: 1 / float64(last-first+1)}}
	return startFixture(t, c)
}

// snapshotVersion reads a product while Redis is down, and gives its version if the snapshot answered, or else 0.
func (r *fixture) snapshotVersion(instance int, id catalog.ID) int64 {
	r.down.Store(true)
	defer r.down.Store(false)
	product, err := r.read(instance, id)
	if err != nil || product.Origin != catalog.SnapshotCopy || !r.catalog.Matches(product) {
		return 0
	}
	return product.Version
}

func TestSnapshotStartsWithWhatWasReadBefore(t *testing.T) {
	r := newFixtureThatRead(t, 71, 80, `mitigations: {fallback: {snapshot: 10%}}`)
	for id := catalog.ID(71); id <= 80; id++ {
		if r.snapshotVersion(0, id) != 1 {
			t.Errorf("product %d is not in the snapshot", id)
		}
	}
	r.wantCounts(counts{record.DBDemand: 0})
	if r.snapshotVersion(0, 1) != 0 {
		t.Error("the snapshot has product 1, which nobody read")
	}
}

func TestSnapshotLearnsNewProductsAndVersionsAndOutlivesARestart(t *testing.T) {
	r := newFixture(t, `{service: {instances: 2}, mitigations: {fallback: true}}`)
	r.want(0, 90, 1)
	r.want(0, 91, 1)
	eventually(t, "the snapshot has the products", func() bool { return r.snapshotVersion(0, 91) == 1 })
	r.mustWrite(0, 90)
	r.want(0, 90, 2)
	eventually(t, "it has the new version", func() bool { return r.snapshotVersion(0, 90) == 2 })

	must(t, r.Restart(t.Context(), 0))
	eventually(t, "it is read again from disk", func() bool { return r.snapshotVersion(0, 90) == 2 })
	if r.snapshotVersion(1, 90) != 0 {
		t.Error("an instance that never served the product has it")
	}
}

func TestSnapshotFollowsAShiftAndResistsAScan(t *testing.T) {
	const capacity, pageSize = 1000, 64
	products := catalog.New(catalog.Data{ValueSize: pageSize})
	file, err := os.Create(filepath.Join(t.TempDir(), "snapshot"))
	must(t, err)
	defer file.Close()
	s := newSnapshot(capacity, pageSize, 1)
	must(t, s.open(t.Context(), file))

	// covered samples Zipf traffic over the IDs after offset, and gives the share that the snapshot had.
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 9999)
	covered := func(offset catalog.ID, samples int) float64 {
		had := 0
		for range samples {
			id := offset + 1 + catalog.ID(zipf.Uint64())
			if _, found := s.index[id]; found {
				had++
			}
			s.admit(products.Product(id, 1))
		}
		return float64(had) / float64(samples)
	}
	const enough = 0.87 // the thousand most popular get 90.3% of the reads
	for _, offset := range []catalog.ID{50_000, 20_000} {
		covered(offset, 2*capacity)
		if share := covered(offset, capacity); share < 0.65 {
			t.Errorf("%.3f of the reads after ID %d are covered soon after the shift", share, offset)
		}
		covered(offset, samplesPerSlot*capacity)
		if share := covered(offset, 5000); share < enough {
			t.Errorf("%.3f of the reads after ID %d are covered", share, offset)
		}
	}
	before := covered(20_000, 20_000)
	for id := range catalog.ID(5000) {
		s.admit(products.Product(100_000+id, 1))
	}
	if share := covered(20_000, 20_000); share < before-0.02 {
		t.Errorf("%.3f of the reads are covered after a scan, and %.3f were before", share, before)
	}
	info, err := file.Stat()
	must(t, err)
	if info.Size() != capacity*pageSize || len(s.index) != capacity {
		t.Errorf("the file has %d bytes and the index %d products", info.Size(), len(s.index))
	}
}

func TestAWrittenProductIsObservedThoughSamplesAreFull(t *testing.T) {
	s := newSnapshot(10, 64, 1)
	for range 2 * maxSamples {
		s.observe(&catalog.Product{ID: 1})
	}
	s.noteWrite(7)
	s.observe(&catalog.Product{ID: 7})
	s.observe(&catalog.Product{ID: 7})
	if len(s.samples) != maxSamples || len(s.updates) != 1 {
		t.Errorf("%d samples and %d updates", len(s.samples), len(s.updates))
	}
}

func TestWarmupLoadsWhatWasReadBefore(t *testing.T) {
	r := newFixtureThatRead(t, 71, 80, `{cache: {preload: 0}, mitigations: {warmup: {top: 10}}}`)
	eventually(t, "the warm-up ends", func() bool { return len(r.redis.Keys()) == 10 })
	if !r.redis.Exists(r.productKey(71)) || r.redis.Exists(r.productKey(1)) {
		t.Errorf("Redis has %v", r.redis.Keys())
	}
}

func BenchmarkSnapshotObserve(b *testing.B) {
	s := newSnapshot(10, 64, 1)
	b.RunParallel(func(pb *testing.PB) {
		for product := (catalog.Product{}); pb.Next(); {
			product.ID += 61
			s.observe(&product)
		}
	})
}
