package keystats

// SetTap shows all later batches to tap, once they have been counted. It must be quick, must keep no part
// of a batch, and may be called from several goroutines at once.
func (s *Stats) SetTap(tap func(*Batch)) { s.tap.Store(&tap) }

// Patterns returns the pattern of each key, as a result may show it.
func (s *Stats) Patterns(keys []Key) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := make([]patternID, len(keys))
	for i, key := range keys {
		ids[i] = s.patterns.of([]byte(key.Name))
	}
	titles := s.patterns.titles(func(string) bool { return false })
	patterns := make([]string, len(keys))
	for i, id := range ids {
		patterns[i] = titles[id].String()
	}
	return patterns
}

// PatternID returns a number that the keys of one pattern share. Unlike a pattern's title, it does not change
// as more keys are seen.
func (s *Stats) PatternID(key []byte) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(s.patterns.of(key))
}
