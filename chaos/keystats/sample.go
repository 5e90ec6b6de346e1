package keystats

// sampleSlots makes a table of 25 MB, which follows about 300,000 keys.
const sampleSlots = 400_000

// A sample holds the state of every key, until there are too many. From then on it holds the keys
// whose hash ends in level zero bits, and each time it fills up again the level rises by one.
//
// It is a hash table with linear probing. Unlike a map it has a fixed size, and is updated in place.
type sample struct {
	slots []keyState // a hash of 0 marks a free one
	size  int        // of slots, once they are made
	used  int
	level uint
}

func (s *sample) includes(hash uint64) bool { return hash&(1<<s.level-1) == 0 }

func (s *sample) share() float64 { return 1 / float64(uint64(1)<<s.level) }

// home is chosen by the high bits of the hash, since the low ones choose the sample.
func (s *sample) home(hash uint64) int { return int(hash >> 32 * uint64(len(s.slots)) >> 32) }

// slot returns where a key's state is, or where it belongs.
func (s *sample) slot(hash uint64) *keyState {
	i := s.home(hash)
	for s.slots[i].hash != hash && s.slots[i].hash != 0 {
		i++
		if i == len(s.slots) {
			i = 0
		}
	}
	return &s.slots[i]
}

// find returns the state of a key, or nil.
func (s *sample) find(hash uint64) *keyState {
	if !s.includes(hash) {
		return nil
	}
	if k := s.slot(hash); k.hash != 0 {
		return k
	}
	return nil
}

// put stores a key's state and returns its place, or nil if the key is not in the sample. It may move others.
func (s *sample) put(state *keyState) *keyState {
	if !s.includes(state.hash) {
		return nil
	}
	k := s.slot(state.hash)
	if k.hash == 0 {
		if 4*s.used >= 3*len(s.slots) {
			s.halve()
			return s.put(state)
		}
		s.used++
	}
	*k = *state
	return k
}

// halve raises the level and drops the keys that are no longer included.
func (s *sample) halve() {
	s.level++
	// Starting from a free slot, each key's home has been swept before the key is put back.
	free := 0
	for s.slots[free].hash != 0 {
		free++
	}
	for _, slots := range [][]keyState{s.slots[free:], s.slots[:free]} {
		for i := range slots {
			state := slots[i]
			if state.hash == 0 {
				continue
			}
			slots[i].hash = 0
			if s.includes(state.hash) {
				*s.slot(state.hash) = state
			} else {
				s.used--
			}
		}
	}
}

// standIns holds the latest outcomes of sampled keys. Each event of a key that is not followed is given one of
// them in turn. That estimates what scaling the sample would, but a part can never come out larger than its whole.
type standIns[Outcome any] struct {
	outcomes     [32]Outcome
	added, taken uint64
}

func (s *standIns[Outcome]) add(outcome Outcome) {
	s.outcomes[s.added%uint64(len(s.outcomes))] = outcome
	s.added++
}

// next returns the zero Outcome if none was added.
func (s *standIns[Outcome]) next() Outcome {
	s.taken++
	if size := uint64(len(s.outcomes)); s.added >= size {
		return s.outcomes[s.taken%size]
	}
	return s.outcomes[s.taken%max(s.added, 1)]
}
