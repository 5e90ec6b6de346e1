package keystats

import (
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A subject is the key of one event.
type subject struct {
	hash    uint64
	pattern *pattern
	state   *keyState // nil if the key is not followed
	// sampled says that the key stands for those that are not followed. A hot key stands only for itself.
	sampled bool
}

// isKnown reports whether the key's own state can say what an event means.
func (k subject) isKnown() bool { return k.state != nil && !k.state.partial }

func (s *Stats) observe(e *Event, hash uint64) {
	k := s.follow(e, hash)
	k.pattern.events++
	switch e.Op {
	case Hit:
		s.hit(k, e)
	case Miss:
		s.miss(k, e)
	case Failure:
		if k.pattern.isCache {
			s.totals.errors++
		}
	case Write, Add:
		s.write(k, e)
	case AddFailed:
		k.pattern.contended = true
		// After a miss, it is the work of a request that rebuilt the value and lost the race to store it.
		s.fill(k, e)
	case SetTTL:
		s.setTTL(k, e)
	case Delete:
		s.release(k)
		if k.state != nil {
			k.state.delete(s.now)
		}
	case Increment:
		k.pattern.increments++
		k.pattern.classify()
	case Touch: // a script is the usual way to release a lock
		k.pattern.contended = true
		s.release(k)
		if k.state != nil {
			k.state.hitFields = 0 // it may have been an HDEL
		}
	}
}

// follow finds the pattern and the state of an event's key, and counts a lookup toward making the key hot.
func (s *Stats) follow(e *Event, hash uint64) subject {
	isLookup := e.Op <= Failure
	if hot, weight := s.hot.find(hash); hot != nil {
		if isLookup {
			hot.lookups++
			hot.lookedUpAt = s.now.answered
			*weight += lookupWeight
		}
		return subject{hash, s.patterns.all[hot.state.pattern], &hot.state, false}
	}

	var id patternID
	state := s.sample.find(hash)
	if state != nil {
		id = state.pattern
	} else {
		id = s.patterns.include(e.Key, hash)
		if s.sample.includes(hash) {
			state = s.sample.put(&keyState{hash: hash, pattern: id})
		}
	}
	k := subject{hash, s.patterns.all[id], state, state != nil}
	if !isLookup || !k.pattern.isCache {
		return k
	}
	hot := s.hot.offer(hash, e)
	if hot == nil {
		return k
	}

	hot.lookedUpAt = s.now.answered
	leaving := hot.state
	hot.state = keyState{hash: hash, pattern: id, partial: true}
	if state != nil {
		hot.state = *state
	}
	if leaving.hash != 0 {
		s.sample.put(&leaving)
	}
	return subject{hash, k.pattern, &hot.state, k.sampled}
}

func (s *Stats) hit(k subject, e *Event) {
	p := k.pattern
	p.size.add(e.Size)
	if !p.isCache {
		p.classify() // large values, or many hits, show that it is no counter or lock
	}
	p.lookups().hits++
	if p.isCache {
		s.totals.hits++
	}
	if k.state == nil {
		return
	}
	wasMissing := k.state.presence == missing
	k.state.hit(s.now, e.Fields)
	if wasMissing && k.state.presence == present { // it was filled, perhaps by a script or another service
		p.settled += int64(k.state.settle())
	}
}

func (s *Stats) miss(k subject, e *Event) {
	p := k.pattern
	known := k.isKnown()
	kind := s.explainMiss(k, e)
	p.lookups().misses++
	s.noteMissForExpiries(k.hash)
	if !p.isCache {
		return
	}
	s.totals.misses[kind]++
	if known && kind == herdMiss {
		s.hottest.add(k.state, s.now)
		if k.state.fills > 0 { // the fill overtook it
			p.settled += int64(k.state.settle())
			p.noteHerd(k.state)
		}
	}
}

// explainMiss says why a key missed: from its own state if that is known, and else as for the sampled keys.
func (s *Stats) explainMiss(k subject, e *Event) missKind {
	p := k.pattern
	if k.state == nil {
		return p.sampledMisses.next()
	}
	known := k.isKnown()
	kind := k.state.miss(s.now, e)
	vanished := kind == expiredMiss || kind == lostMiss
	switch {
	case !known && vanished: // its TTL was written before it was followed
		return p.sampledEnds.next()
	case !known:
		kind = p.sampledMisses.next()
		k.state.hadValue = k.state.hadValue || kind != firstMiss && kind != absentMiss
		return kind
	}
	if k.sampled {
		p.sampledMisses.add(kind)
	}
	if vanished && s.sample.includes(k.hash) {
		p.sampledEnds.add(kind)
	}
	return kind
}

func (s *Stats) write(k subject, e *Event) {
	p := k.pattern
	s.noteWriteForExpiries(k.hash)
	p.writes++
	p.size.add(e.Size)
	if e.TTL > 0 {
		p.ttl.add(e.TTL.Milliseconds())
		p.deadlines.add(s.now, e.TTL)
	} else {
		p.noTTL++
		s.recent.noteWriteWithoutTTL(k.hash, s.now)
	}

	// A cache that is filled by SET NX adds a key that has just missed. A lock is added unprompted.
	wasFill := s.fill(k, e)
	isAcquired := e.Op == Add && !wasFill && e.Size <= longestLockValue
	if wasFill {
		p.fills++
	}
	if isAcquired {
		p.acquired++
	}
	p.contended = p.contended || e.Op == Add
	p.classify()
	if isAcquired || p.named == record.UseLock && !p.isCache {
		lock := recentLock{k.hash, s.patterns.varyingPart(e.Key), s.connection, s.now.answered}
		s.recent.acquire(lock, p.use == record.UseLock)
	}
	// A write with no TTL may have kept the old one, as HSET does.
	if k.state != nil && (e.Lifetime > 0 || k.state.hasExpired(s.now)) {
		k.state.setLifetime(s.now, e.Lifetime)
	}
}

// fill works out whether a write filled a key that had missed, and counts it if so.
func (s *Stats) fill(k subject, e *Event) bool {
	p := k.pattern
	sampled, known := &p.sampledWrites[e.Op-Write], k.isKnown()
	var outcome writeOutcome
	if k.state != nil && (e.Op != AddFailed || k.state.awaitsFill(s.now)) {
		outcome = k.state.write(s.now)
	}
	if !known {
		outcome = sampled.next()
	}
	if known && outcome.fill && p.isCache {
		if !outcome.repeat {
			p.rebuild.add((s.now.answered - k.state.missedAt).Microseconds())
			outcome.locked = s.recent.anyLock &&
				s.recent.guards(s.patterns.varyingPart(e.Key), s.connection, k.state.missedAt, s.now)
		}
		p.noteHerd(k.state)
	}
	if known && k.sampled {
		sampled.add(outcome)
	}
	if !outcome.fill || !p.isCache {
		return outcome.fill
	}

	s.totals.fills++
	p.settled += int64(outcome.settled)
	if outcome.repeat {
		s.totals.repeatFills++
	}
	if outcome.locked {
		p.lockedFills++
	}
	if e.Op != AddFailed && e.ValueHash != 0 {
		p.noteSmallFill(k.hash, e)
	}
	return true
}

func (s *Stats) setTTL(k subject, e *Event) {
	if e.TTL > 0 {
		if n := s.recent.takeWritesWithoutTTL(k.hash, s.now); n > 0 {
			k.pattern.noTTL -= n
			k.pattern.ttl.addMany(e.TTL.Milliseconds(), n)
			k.pattern.deadlines.add(s.now, e.TTL)
		}
	}
	if k.state != nil {
		k.state.setLifetime(s.now, e.Lifetime)
	}
}

func (s *Stats) release(k subject) {
	mayBeHeld := k.pattern.acquired > 0 || k.pattern.named == record.UseLock
	if mayBeHeld && s.recent.release(k.hash, s.now) {
		k.pattern.released++
		k.pattern.classify()
	}
}

// hottestInSecond adds up, over the seconds, the herd misses of the key that had the most in each.
type hottestInSecond struct {
	second, most uint32
	total        int64
}

func (h *hottestInSecond) add(k *keyState, now moment) {
	if second := uint32(now.answered / time.Second); second > h.second {
		h.second, h.most = second, 0
	}
	if k.second != h.second {
		k.second, k.secondMisses = h.second, 0
	}
	k.secondMisses++
	if k.secondMisses > h.most {
		h.most++
		h.total++
	}
}
