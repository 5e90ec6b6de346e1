package meter

import "time"

// A snapshot is one reading of the counters that a server keeps for its lifetime.
type snapshot struct {
	id     string        // tells servers apart; empty if the server does not say
	uptime time.Duration // in whole seconds; negative if the server does not say
	// The server took the snapshot at some instant between these two.
	asked, answered time.Time
	values          map[string]float64
}

// A continuity says how a snapshot follows from the one before it.
type continuity int

const (
	// continued counters went on from where they were.
	continued continuity = iota
	// fromZero counters started again since the earlier snapshot, so all that they
	// hold is new. What the old ones counted after that snapshot is lost.
	fromZero
	// unrelated counters may hold a past of their own, as those of a promoted
	// replica do. They tell nothing until they are read again.
	unrelated
)

// follows compares the servers behind two snapshots. It does not look for a
// reset of the counters, which each kind of server shows in its own way.
func (s snapshot) follows(before snapshot) continuity {
	if s.id == before.id && s.sameStart(before) {
		return continued
	}
	// Uptime is rounded, so the server may be up to a second older than it says.
	if s.uptime >= 0 && s.uptime+time.Second <= s.asked.Sub(before.answered) {
		return fromZero
	}
	return unrelated
}

// sameStart reports whether the uptime grew by the time between the snapshots.
func (s snapshot) sameStart(before snapshot) bool {
	if s.uptime < 0 || before.uptime < 0 {
		return true
	}
	const rounding = 2 * time.Second
	grown := s.uptime - before.uptime
	least := max(0, s.asked.Sub(before.answered)-rounding)
	most := s.answered.Sub(before.asked) + rounding
	return least <= grown && grown <= most
}

// fellSince reports whether any of the counters is lower than it was.
func (s snapshot) fellSince(before snapshot) bool {
	for name, value := range s.values {
		if value < before.values[name] {
			return true
		}
	}
	return false
}

// growth is how much a counter is known to have grown. It is exact only if the
// counters continued.
func (s snapshot) growth(name string, before snapshot, how continuity) float64 {
	switch how {
	case continued:
		return s.values[name] - before.values[name]
	case fromZero:
		return s.values[name]
	default:
		return 0
	}
}
