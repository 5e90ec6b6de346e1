package keystats

import "time"

const (
	recentSlots = 4096
	// ttlDelay is how soon an EXPIRE must follow a write for the two to count as one.
	ttlDelay = time.Second
	// longestHold is how soon a key must be removed for that to count as the release of a lock.
	longestHold = 30 * time.Second
)

// recentEvents pairs events that follow each other closely, for all keys, sampled or not.
// Each table has one slot for many hashes, and the latest event takes it.
type recentEvents struct {
	withoutTTL [recentSlots]recentWrites

	anyLock bool
	// The same locks, by the hash of their key, by its varying part, and by the connection that took them.
	byKey, byPart, byConnection [recentSlots]recentLock
}

type recentWrites struct {
	key   uint64
	at    time.Duration
	count int64
}

type recentLock struct {
	key, part, connection uint64
	at                    time.Duration
}

func (r *recentEvents) noteWriteWithoutTTL(key uint64, now moment) {
	earlier := r.takeWritesWithoutTTL(key, now)
	r.withoutTTL[key%recentSlots] = recentWrites{key, now.answered, earlier + 1}
}

// takeWritesWithoutTTL returns how many writes of a key a TTL would now complete, and forgets them.
func (r *recentEvents) takeWritesWithoutTTL(key uint64, now moment) int64 {
	w := &r.withoutTTL[key%recentSlots]
	if w.key != key || now.sent-w.at > ttlDelay {
		return 0
	}
	w.key = 0
	return w.count
}

// acquire notes a key that was taken as a lock is. It guards nothing unless its pattern is known
// for a lock's, since SET NX also marks what has been done once, such as counting a visitor.
func (r *recentEvents) acquire(lock recentLock, isKnown bool) {
	r.byKey[lock.key%recentSlots] = lock
	if isKnown {
		r.anyLock = true
		r.byPart[lock.part%recentSlots], r.byConnection[lock.connection%recentSlots] = lock, lock
	}
}

// release reports whether a key was held as a lock.
func (r *recentEvents) release(key uint64, now moment) bool {
	lock := &r.byKey[key%recentSlots]
	if lock.key != key {
		return false
	}
	lock.key = 0
	return now.sent-lock.at <= longestHold
}

// guards reports whether a fill is under a lock: one that is held, and has the key's varying part or was taken
// on the same connection. It must have been taken since the key first missed, and before the last quarter of
// the rebuild, since a lock around the write alone spares the database nothing. One lock guards one fill.
func (r *recentEvents) guards(part, connection uint64, missedAt time.Duration, now moment) bool {
	latest := now.answered - (now.answered-missedAt)/4
	isHeld := func(lock *recentLock) bool {
		return lock.at >= missedAt && lock.at <= latest && r.byKey[lock.key%recentSlots] == *lock
	}
	named, own := &r.byPart[part%recentSlots], &r.byConnection[connection%recentSlots]
	var lock recentLock
	switch {
	case named.part == part && isHeld(named):
		lock = *named
	case own.connection == connection && isHeld(own):
		lock = *own
	default:
		return false
	}
	for _, used := range []*recentLock{&r.byPart[lock.part%recentSlots], &r.byConnection[lock.connection%recentSlots]} {
		if *used == lock {
			*used = recentLock{}
		}
	}
	return true
}
