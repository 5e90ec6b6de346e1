package plan

import (
	"math"
	"sort"
)

// transitionRates describe the life of one cache entry, which is always in one
// of three states:
//
//	held      in the cache. It leaves when its TTL runs out, or by an eviction or a write
//	expired   its TTL ran out, or it was evicted. It leaves by a reload or a write
//	unloaded  never loaded, or deleted by a write. It leaves by a first load
//
// Every load makes it held, and every write unloaded. The last two states are
// kept apart because local copies outlive an expiry in Redis and so delay the
// reload, while a write deletes those too. Every wait but the TTL is taken to be
// exponential.
type transitionRates struct {
	ttl, jitter       float64 // it is held for ttl, plus up to jitter
	writes, evictions float64
	firstLoad, reload float64 // while unloaded, and while expired
}

// An entryState is the chance that an entry is held or expired, and how often it
// is loaded and expires. held + expired is at most 1; the rest is unloaded.
type entryState struct {
	held, expired                 float64
	firstLoads, reloads, expiries float64
}

// steadyState is the entry's state in the long run.
//
// Each load starts the entry's life afresh, so by the renewal-reward theorem the
// share of time in a state is its mean time in one cycle, from load to load, over
// the cycle's mean length. An event's rate is its chance in a cycle over that
// length. With T the mean TTL, w the rate of writes and v that of evictions:
//
//	P(expiry)     = exp(-(w+v)T)                no write or eviction comes first
//	time held     = (1 - P(expiry)) / (w+v)     the mean of min(T, an exponential wait)
//	time expired  = (P(expiry) + v × time held) / (reload + w)
//	P(write)      = w × (time held + time expired)
//	time unloaded = P(write) / firstLoad
//
// With only a TTL and reads at rate r, a cycle is T held and 1/r expired, which
// gives the known hit ratio of a TTL cache: rT / (1 + rT). Poisson reads see time
// averages, so held is also the chance that such a read hits.
func (r transitionRates) steadyState() entryState {
	if r.firstLoad == 0 {
		return entryState{}
	}
	meanTTL := r.ttl + r.jitter/2
	timeHeld, expiryChance := meanTTL, 1.0
	if removals := r.writes + r.evictions; removals > 0 {
		timeHeld = atLeastOne(removals*meanTTL) / removals
		expiryChance = math.Exp(-removals * meanTTL)
	}
	timeExpired := (expiryChance + r.evictions*timeHeld) / max(r.reload+r.writes, 1/forever)
	writeChance := r.writes * (timeHeld + timeExpired)
	cycle := timeHeld + timeExpired + writeChance/r.firstLoad
	return entryState{
		held: timeHeld / cycle, expired: timeExpired / cycle,
		firstLoads: writeChance / cycle, reloads: r.reload * timeExpired / cycle, expiries: expiryChance / cycle,
	}
}

// A timeStep is one step of a run. edges holds the boundaries of every step so
// far, from 0 to this one's end. The long run is a single step with no edges.
type timeStep struct {
	edges  []float64
	length float64
}

func (s timeStep) isLongRun() bool { return s.edges == nil }

func (s timeStep) end() float64 { return s.edges[len(s.edges)-1] }

// endsBy reports whether the step lies in the first t seconds of a run.
func (s timeStep) endsBy(t float64) bool { return !s.isLongRun() && s.end() <= t }

// totalAt interpolates, at time t, a running total that has a value for each past edge. Until
// time 0, when it was 0, it grew at pastRate.
func (s timeStep) totalAt(totals []float64, pastRate, t float64) float64 {
	if t < 0 {
		return pastRate * t
	}
	i := sort.SearchFloat64s(s.edges, t)
	if i == 0 || i >= len(totals) {
		return totals[min(i, len(totals)-1)]
	}
	return totals[i] - (totals[i]-totals[i-1])*(s.edges[i]-t)/(s.edges[i]-s.edges[i-1])
}

// An entry follows an entryState through a run. It needs a history, because what
// expires now is what was loaded one TTL ago.
type entry struct {
	entryState
	// preloadExpiry is when the TTL of a preloaded entry runs out. It is 0 for any other.
	preloadExpiry float64
	// loads and hazard have a value for each past edge: the integral from 0 of the
	// rate of loads, and of the rate of writes and evictions.
	loads, hazard []float64
	// pastLoads and pastRemovals are those two rates before the run. They are 0 unless the entry has
	// been through the long run.
	pastLoads, pastRemovals float64
}

// begin readies the entry for a run of so many steps.
func (e *entry) begin(steps int) {
	e.loads, e.hazard = make([]float64, 1, steps+1), make([]float64, 1, steps+1)
}

// stateAfter is the state at the end of a step. It changes nothing, so that a
// search can try out rates.
//
// With H the chance of being held, E that of being expired and x the rate of expiry:
//
//	dH/dt = firstLoad × (1 - H - E) + reload × E - (writes + evictions) × H - x
//	dE/dt = x + evictions × H - (reload + writes) × E
//
// A hot key's rates are far above 1/dt, where an explicit step would diverge. So
// this is an implicit Euler step, with the new H and E on the right-hand sides.
// The second equation gives E = expired + expiredPerHeld × H, and putting that in
// the first gives H. An entry whose TTL is shorter than the step goes through
// whole cycles within it, and is taken to be in its steady state.
func (e *entry) stateAfter(r transitionRates, step timeStep) entryState {
	if step.isLongRun() || r.ttl < step.length {
		return r.steadyState()
	}
	dt, expiring := step.length, e.expiryChance(r, step)
	staysExpired := 1 / (1 + dt*(r.reload+r.writes))
	expired := (e.expired + expiring) * staysExpired
	expiredPerHeld := dt * r.evictions * staysExpired
	held := (e.held - expiring + dt*r.firstLoad + dt*(r.reload-r.firstLoad)*expired) /
		(1 + dt*(r.writes+r.evictions+r.firstLoad) - dt*(r.reload-r.firstLoad)*expiredPerHeld)
	expired += expiredPerHeld * held
	return entryState{
		held: held, expired: expired,
		firstLoads: r.firstLoad * max(1-held-expired, 0), reloads: r.reload * expired, expiries: expiring / dt,
	}
}

// expiryChance is the chance that the entry's TTL runs out in a step. It is never
// more than the chance that the entry is held.
//
// A load can expire in [from, until] if it was made in [from - ttl - jitter,
// until - ttl]. That window is dt + jitter long, so on average dt / (dt + jitter)
// of its loads do. Each must also have escaped writes and evictions since, which
// has the chance exp(-the growth of hazard). A preloaded entry has no load in the
// history, and expires evenly over the jitter that follows preloadExpiry.
func (e *entry) expiryChance(r transitionRates, step timeStep) (chance float64) {
	from, until := step.end()-step.length, step.end()
	hazard := e.hazard[len(e.hazard)-1]
	if until > r.ttl || e.pastLoads > 0 {
		loads := step.totalAt(e.loads, e.pastLoads, until-r.ttl) - step.totalAt(e.loads, e.pastLoads, from-r.ttl-r.jitter)
		survival := math.Exp(step.totalAt(e.hazard, e.pastRemovals, from-r.ttl-r.jitter/2) - hazard)
		chance = loads * step.length / (step.length + r.jitter) * survival
	}
	if e.preloadExpiry > 0 && until > e.preloadExpiry {
		expiredBy := func(t float64) float64 { return min(max((t-e.preloadExpiry)/max(r.jitter, instant), 0), 1) }
		chance += (expiredBy(until) - expiredBy(from)) * math.Exp(-hazard)
	}
	return min(chance, e.held)
}

// advance moves the entry on by a step, and gives its new state.
func (e *entry) advance(r transitionRates, step timeStep) entryState {
	e.entryState = e.stateAfter(r, step)
	if step.isLongRun() {
		e.pastLoads, e.pastRemovals = e.firstLoads+e.reloads, r.writes+r.evictions
	} else {
		last := len(e.loads) - 1
		e.loads = append(e.loads, e.loads[last]+(e.firstLoads+e.reloads)*step.length)
		e.hazard = append(e.hazard, e.hazard[last]+(r.writes+r.evictions)*step.length)
	}
	return e.entryState
}
