package keystats

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A workload appends its i-th key to a buffer.
type workload func(key []byte, i uint64) []byte

func numbered(prefix, suffix string, id func(i uint64) uint64) workload {
	return func(key []byte, i uint64) []byte {
		return append(strconv.AppendUint(append(key, prefix...), id(i), 16), suffix...)
	}
}

func workloads() map[string]workload {
	rng := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(rng, 1.01, 1, 1e6)
	popular := func(uint64) uint64 { return zipf.Uint64() }
	each := func(i uint64) uint64 { return i }
	words := listedThings()
	const md5 = "d41d8cd98f00b204e9800998ecf8427e"
	return map[string]workload{
		"one key":       numbered("product:", "", func(uint64) uint64 { return 1 }),
		"zipf 1M":       numbered("product:", "", popular),
		"uniform 100k":  numbered("product:", "", func(uint64) uint64 { return rng.Uint64N(1e5) }),
		"django zipf":   numbered(":1:views.decorators.cache.cache_page..GET."+md5[:27], "."+md5+".en-us", popular),
		"distinct":      numbered("product:", "", each),
		"distinct long": numbered("product:", strings.Repeat(":zq", 80), each),
		"endless patterns": func(key []byte, i uint64) []byte {
			for range 3 {
				key = append(append(key, words[rng.IntN(len(words))]...), ':')
			}
			return strconv.AppendUint(key, i, 10)
		},
	}
}

// play sends n lookups in batches of 250, and returns the time spent in Observe and its longest call.
func play(s *Stats, next workload, n int) (total, longest time.Duration) {
	batch := Batch{Events: make([]Event, 250), Waits: []Wait{{time.Millisecond, 250}}}
	for sent := 0; sent < n; sent += len(batch.Events) {
		for i := range batch.Events {
			e := &batch.Events[i]
			e.Op, e.Size, e.Key = Hit, 512, next(e.Key[:0], uint64(sent+i))
		}
		batch.At = time.Now()
		s.Observe(&batch)
		took := time.Since(batch.At)
		total, longest = total+took, max(longest, took)
	}
	return total, longest
}

func liveHeap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc) / 1e6
}

// With -benchtime 100000000x, the distinct workloads show the memory for 100M keys.
func BenchmarkObserve(b *testing.B) {
	for name, next := range workloads() {
		b.Run(name, func(b *testing.B) {
			before, s := liveHeap(), New()
			total, longest := play(s, next, b.N)
			b.ReportMetric(float64(total)/float64(b.N), "ns/op") // without the making of keys
			b.ReportMetric(longest.Seconds()*1000, "longest-ms")
			b.ReportMetric(liveHeap()-before, "MB")
			runtime.KeepAlive(s)
		})
	}
}

func TestNewKeysAllocateNothingOnceTheTablesAreFull(t *testing.T) {
	s, key := newService(), []byte("product:")
	id := int64(1e9)
	batch := Batch{At: s.clock, Events: []Event{{Op: Miss}, {Op: Write, Size: 9, TTL: time.Hour}, {Op: Hit, Size: 9}}}
	observe := func() {
		for range 1000 {
			id++
			key = strconv.AppendInt(key[:len("product:")], id, 10)
			for i := range batch.Events {
				batch.Events[i].Key = key
			}
			s.Observe(&batch)
		}
	}
	for range 150 {
		observe()
	}
	if got := testing.AllocsPerRun(10, observe); got > 0 {
		t.Errorf("%v allocations for 1,000 keys", got)
	}
}
