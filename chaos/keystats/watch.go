package keystats

import "slices"

// A MissWatch says which of some keys the service has missed since it began.
type MissWatch struct {
	stats    *Stats
	database int
	missed   map[uint64]bool // by hash; it holds every key that is watched
}

// WatchMisses begins to watch the named keys of one database, until Stop.
func (s *Stats) WatchMisses(database int, names []string) *MissWatch {
	w := &MissWatch{stats: s, database: database, missed: make(map[uint64]bool, len(names))}
	for _, name := range names {
		w.missed[hashKey(database, []byte(name))] = false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches = append(s.watches, w)
	return w
}

// Missed reports whether a lookup of the key has found nothing.
func (w *MissWatch) Missed(name string) bool {
	w.stats.mu.Lock()
	defer w.stats.mu.Unlock()
	return w.missed[hashKey(w.database, []byte(name))]
}

// Stop ends the watch.
func (w *MissWatch) Stop() {
	w.stats.mu.Lock()
	defer w.stats.mu.Unlock()
	w.stats.watches = slices.DeleteFunc(w.stats.watches, func(other *MissWatch) bool { return other == w })
}

func (w *MissWatch) noteMiss(key uint64) {
	if _, watched := w.missed[key]; watched {
		w.missed[key] = true
	}
}
