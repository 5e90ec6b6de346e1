package resp

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Faults are the faults in force on one proxy that alter commands. The zero value has none.
type Faults struct {
	mu     sync.Mutex
	active atomic.Pointer[activeFaults] // replaced under mu
}

// activeFaults is replaced, never changed, so that observers read it without a lock.
type activeFaults struct {
	misses   []*Miss
	refusals []*Refusal
	gates    []*Gate
}

var noFaults = &activeFaults{}

// inForce may be called on nil.
func (f *Faults) inForce() *activeFaults {
	if f != nil {
		if active := f.active.Load(); active != nil {
			return active
		}
	}
	return noFaults
}

// AddMiss puts a fault in force until it is undone. The same one may be added to several proxies.
func (f *Faults) AddMiss(m *Miss) (undo func()) {
	f.change(func(a *activeFaults) { a.misses = append(a.misses, m) })
	return func() { f.change(func(a *activeFaults) { a.misses = without(a.misses, m) }) }
}

// AddRefusal is like AddMiss.
func (f *Faults) AddRefusal(r *Refusal) (undo func()) {
	f.change(func(a *activeFaults) { a.refusals = append(a.refusals, r) })
	return func() { f.change(func(a *activeFaults) { a.refusals = without(a.refusals, r) }) }
}

func (f *Faults) change(edit func(*activeFaults)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.inForce()
	next := &activeFaults{
		misses: slices.Clone(old.misses), refusals: slices.Clone(old.refusals), gates: slices.Clone(old.gates),
	}
	edit(next)
	f.active.Store(next)
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}

// isChosen picks a share of all numbers. The seed decides which.
func isChosen(n, seed uint64, share float64) bool {
	// This is the output function of SplitMix64, which spreads even consecutive numbers evenly.
	x := (n ^ seed) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	x ^= x >> 31
	return float64(x>>11)/(1<<53) < share
}
