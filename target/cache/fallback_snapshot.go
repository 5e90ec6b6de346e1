package cache

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/target/catalog"
)

const (
	// A snapshot takes the first answers of every samplePeriod, up to these limits.
	samplePeriod   = 100 * time.Millisecond
	maxSamples     = 200
	maxSampleBytes = 2 << 20
	// samplesPerSlot, times the capacity, is how many samples pass before all counts are halved. The memory is
	// long because the products at the margin are rare, and a newly hot one soon passes their low counts anyway.
	samplesPerSlot = 100
	// evictionCandidates is how many slots are drawn to find one to reuse. Redis's LFU works the same way.
	evictionCandidates = 8
)

// A snapshot keeps, on an instance's disk, the pages of the products that the instance answers with most often.
// It learns them from a sample of those answers, so it costs Redis and the database nothing.
//
// The file is a row of slots of one page each. A page names its product, so the index can be rebuilt from it.
// One goroutine, keep, makes every change.
type snapshot struct {
	capacity, pageSize int

	// While a channel is full, which at any real load is nearly always, trying it writes no shared memory.
	samples, updates chan catalog.Product
	// written holds IDs, each at its remainder, whose next answer goes to updates. One that
	// is overwritten gets its new version when it is next sampled.
	written [1 << 12]atomic.Int64

	counts frequencySketch
	rng    splitmix.Rand

	mu    sync.RWMutex // held to read the rest from another goroutine, and to change it
	file  *os.File
	slots []slot
	index map[catalog.ID]int // of slots
}

type slot struct {
	id      catalog.ID // 0 if the slot holds nothing usable
	version int64
}

func newSnapshot(capacity, pageSize int, seed uint64) *snapshot {
	perPeriod := min(max(maxSampleBytes/pageSize, 1), maxSamples)
	return &snapshot{
		capacity: capacity, pageSize: pageSize, index: map[catalog.ID]int{},
		samples: make(chan catalog.Product, perPeriod), updates: make(chan catalog.Product, perPeriod),
		counts: newFrequencySketch(capacity, samplesPerSlot*capacity), rng: splitmix.Rand{Seed: seed},
	}
}

// observe is told of every current product that the instance answers with. It never waits.
func (s *snapshot) observe(product *catalog.Product) {
	queue := s.samples
	if written := s.writtenAt(product.ID); written.Load() == int64(product.ID) {
		written.Store(0)
		queue = s.updates
	}
	select {
	case queue <- *product:
	default:
	}
}

func (s *snapshot) noteWrite(id catalog.ID) { s.writtenAt(id).Store(int64(id)) }

func (s *snapshot) writtenAt(id catalog.ID) *atomic.Int64 {
	return &s.written[uint64(id)%uint64(len(s.written))]
}

// keep takes in what has been observed, once in each period, until ctx ends.
func (s *snapshot) keep(ctx context.Context) {
	for sleep(ctx, samplePeriod) == nil {
		for range len(s.updates) {
			s.update(<-s.updates)
		}
		for range len(s.samples) {
			s.admit(<-s.samples)
		}
	}
}

// update stores a newer version of a product that the snapshot has, and reports whether it has the product.
func (s *snapshot) update(product catalog.Product) bool {
	at, found := s.index[product.ID]
	if found && product.Version > s.slots[at].version {
		s.write(at, product)
	}
	return found
}

// admit counts a sample, and stores it if there is room or it is more popular than a product that is stored.
// So a scan of the catalogue, which asks for each product once, pushes out nothing that is asked for again.
func (s *snapshot) admit(product catalog.Product) {
	s.counts.add(product.ID, 1)
	if found := s.update(product); found {
		return
	}
	if len(s.slots) < s.capacity {
		s.write(len(s.slots), product)
		return
	}
	victim, least := -1, s.counts.of(product.ID)
	for range evictionCandidates {
		at := int(s.rng.Float64() * float64(len(s.slots)))
		if count := s.counts.of(s.slots[at].id); count < least {
			victim, least = at, count
		}
	}
	if victim >= 0 {
		s.write(victim, product)
	}
}

// write puts a page in a slot. If the disk refuses it, the slot is left empty.
func (s *snapshot) write(at int, product catalog.Product) {
	if len(product.Body) != s.pageSize {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.file.WriteAt(product.Body, s.offset(at)); err != nil {
		product = catalog.Product{}
	}
	s.assign(at, product)
}

// assign says what a slot holds. It may be the next new slot.
func (s *snapshot) assign(at int, product catalog.Product) {
	if at == len(s.slots) {
		s.slots = append(s.slots, slot{})
	}
	delete(s.index, s.slots[at].id)
	s.slots[at] = slot{product.ID, product.Version}
	if product.ID != 0 {
		s.index[product.ID] = at
	}
}

func (s *snapshot) offset(at int) int64 { return int64(at) * int64(s.pageSize) }

func (s *snapshot) read(id catalog.ID) (catalog.Product, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	at, found := s.index[id]
	if !found {
		return catalog.Product{}, false
	}
	page := make([]byte, s.pageSize)
	if _, err := s.file.ReadAt(page, s.offset(at)); err != nil {
		return catalog.Product{}, false
	}
	product, ok := catalog.ParseProduct(page)
	product.Origin = catalog.SnapshotCopy
	return product, ok && product.ID == id
}

// open indexes the file that an earlier process left. That process's counts are gone, so each product is given one
// that takes more than a single request to beat.
func (s *snapshot) open(ctx context.Context, file *os.File) error {
	const inheritedCount = 2
	pages := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), 1<<20)
	page := make([]byte, s.pageSize)
	for at := 0; at < s.capacity && ctx.Err() == nil; at++ {
		_, err := io.ReadFull(pages, page)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
		product, _ := catalog.ParseProduct(page) // which has no ID if the page is damaged
		s.counts.add(product.ID, inheritedCount)
		s.mu.Lock() // for each page, so that those read so far are served meanwhile
		s.file = file
		s.assign(at, product)
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file = file
	return ctx.Err()
}

// A frequencySketch is a count-min sketch: it counts IDs in a fixed space, and errs only upwards.
type frequencySketch struct {
	counters []uint8
	// All counts are halved once in every period of additions, so that what was popular is forgotten.
	period, added int
}

func newFrequencySketch(ids, period int) frequencySketch {
	const countersPerID, leastCounters = 16, 1024
	return frequencySketch{counters: make([]uint8, max(countersPerID*ids, leastCounters)), period: period}
}

func (f *frequencySketch) countersOf(id catalog.ID) (a, b *uint8) {
	hash, size := splitmix.Hash(uint64(id)), uint64(len(f.counters))
	return &f.counters[hash%size], &f.counters[(hash>>32)%size]
}

func (f *frequencySketch) of(id catalog.ID) uint8 {
	a, b := f.countersOf(id)
	return min(*a, *b)
}

// add raises only the counters that are below the new count, which keeps IDs that share one from inflating each other.
func (f *frequencySketch) add(id catalog.ID, n int) {
	a, b := f.countersOf(id)
	count := uint8(min(int(min(*a, *b))+n, math.MaxUint8))
	*a, *b = max(*a, count), max(*b, count)
	f.added++
	if f.added >= f.period {
		f.added = 0
		for i := range f.counters {
			f.counters[i] /= 2
		}
	}
}
