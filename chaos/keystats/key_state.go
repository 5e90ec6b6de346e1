package keystats

import "time"

// A key's life is a round of episodes. An episode begins with a miss, gathers a herd of further misses,
// and ends with a fill. Each miss may start a rebuild, so as many fills as there were misses may follow.
//
// Replies on different connections reach us in any order: a miss may be reported after the write that
// Redis ran just behind it. So a lookup that was sent before a key's last change says nothing of the
// key's state now.

const (
	// abandonedAfter without another miss, an episode's requests are taken to have given up on a fill.
	abandonedAfter = 10 * time.Second
	// fillGap is how long after one fill a write still counts as another of the same herd, or twice
	// the episode's age if that is longer. A later write is an update.
	fillGap = time.Second
	// clockSlack allows for Redis counting in milliseconds, and for the time between a reply and its report.
	clockSlack = 2 * time.Millisecond
	// forever is short of an overflow.
	forever = 100 * 365 * 24 * time.Hour
)

// A moment is when some commands were on their way, as times since the first batch.
type moment struct {
	sent     time.Duration // none was sent earlier
	answered time.Duration
}

type presence uint8

const (
	unseen  presence = iota
	present          // it was hit or written
	deleted          // by the service
	missing          // it missed, and has not been filled
)

// A missKind says why a lookup missed.
type missKind uint8

const (
	firstMiss   missKind = iota // the key was never seen, or the service deleted it
	expiredMiss                 // its TTL had run out
	lostMiss                    // it should still be there
	absentMiss                  // it had missed already, and was never seen with a value
	herdMiss                    // it had missed already, and has had a value
)

// A writeOutcome says what a write did for the misses before it.
type writeOutcome struct {
	fill, repeat, locked bool
	settled              uint32 // misses that had been waiting for it
}

// A keyState is what is known of one key. It holds no pointer, and fills one cache line.
type keyState struct {
	hash      uint64
	missedAt  time.Duration // the episode's first miss
	changedAt time.Duration // the last write or deletion; while the key is missing, the last miss
	expiresAt time.Duration // 0 if unknown, or never

	herd, settled, fills uint32 // the episode's misses, those that a fill has followed, and its fills
	second, secondMisses uint32 // the second of the last herd miss, and how many there were in it
	hitFields            uint32 // Event.Fields of the last hit

	pattern  patternID
	presence presence
	hadValue bool
	// partial says that the key was not followed from the start, and has only been hit since.
	// So we cannot say why it next misses.
	partial bool
}

func (k *keyState) hit(now moment, fields uint32) {
	k.hitFields = fields
	switch {
	case k.presence == present:
		if k.expiresAt != 0 && now.sent > k.expiresAt+fillGap {
			k.expiresAt = 0 // someone whom we do not see has renewed it
		}
	case k.presence == unseen || now.sent > k.changedAt:
		// If it was missing, the reply to the fill is probably about to be reported.
		k.presence, k.hadValue, k.expiresAt = present, true, 0
		if k.herd > 0 {
			k.changedAt = now.sent
		}
	}
}

func (k *keyState) miss(now moment, e *Event) missKind {
	k.partial = false
	// If the very fields that were last found are missing, the hash is gone.
	ofNewField := e.OfField && (e.Fields == 0 || e.Fields != k.hitFields)
	if ofNewField && k.presence == present && !k.hasExpired(now) {
		// Other fields may well be there, so this is an episode of its own, with no herd.
		k.missedAt, k.changedAt = now.answered, now.answered
		k.herd, k.settled, k.fills = 1, 0, 0
		return firstMiss
	}
	overtaken := k.presence == present && k.herd > 0 && now.sent <= k.changedAt && !k.hasExpired(now)
	if overtaken {
		k.herd++
		return herdMiss
	}
	kind := k.whyMissing(now)
	if k.presence != missing || now.answered-k.changedAt > abandonedAfter {
		k.missedAt, k.herd, k.settled, k.fills = now.answered, 0, 0, 0
	}
	k.presence, k.changedAt, k.expiresAt = missing, now.answered, 0
	k.herd++
	return kind
}

func (k *keyState) whyMissing(now moment) missKind {
	switch {
	case k.presence == missing && k.hadValue:
		return herdMiss
	case k.presence == missing:
		return absentMiss
	case k.presence != present:
		return firstMiss
	case k.hasExpired(now):
		return expiredMiss
	case now.sent <= k.changedAt: // it was on its way when the key was written
		return firstMiss
	}
	return lostMiss
}

func (k *keyState) hasExpired(now moment) bool {
	return k.expiresAt != 0 && now.answered >= k.expiresAt
}

// awaitsFill reports whether a write now would be the work of a request that missed.
func (k *keyState) awaitsFill(now moment) bool {
	if k.presence == missing {
		return true
	}
	gap := max(fillGap, 2*(k.changedAt-k.missedAt))
	return k.presence == present && k.fills < k.herd && now.answered-k.changedAt <= gap
}

// write notes that a value was stored, or that one was offered for a key that had one.
func (k *keyState) write(now moment) (outcome writeOutcome) {
	if k.awaitsFill(now) {
		outcome = writeOutcome{fill: true, repeat: k.fills > 0, settled: k.settle()}
		k.fills++
	} else {
		k.herd, k.settled, k.fills = 0, 0, 0
	}
	k.presence, k.hadValue, k.changedAt, k.partial = present, true, now.answered, false
	return outcome
}

// settle returns how many of the episode's misses were not yet counted as filled.
func (k *keyState) settle() uint32 {
	n := k.herd - k.settled
	k.settled = k.herd
	return n
}

func (k *keyState) setLifetime(now moment, lifetime time.Duration) {
	k.expiresAt = 0
	if lifetime > 0 {
		k.expiresAt = max(now.sent+min(lifetime, forever), 1)
	}
}

func (k *keyState) delete(now moment) {
	k.partial = false
	if k.presence != missing {
		k.presence, k.changedAt, k.expiresAt = deleted, now.answered, 0
		k.herd, k.settled, k.fills = 0, 0, 0
	}
}
