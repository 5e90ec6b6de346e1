package sqlstats

// generationSize is how many of its most recently used entries a Registry is sure to keep.
const generationSize = 1 << 12

// A Registry holds a connection's prepared statements or portals. It forgets those that were
// not used for long, since a client may drop them in SQL, or never. The zero value is empty.
type Registry[K comparable, V any] struct {
	recent, older map[K]*V
	forgot        bool
}

// Get returns an entry, or nil.
func (r *Registry[K, V]) Get(key K) *V {
	if value := r.recent[key]; value != nil {
		return value
	}
	value := r.older[key]
	if value != nil {
		r.Put(key, value)
	}
	return value
}

// Put adds or replaces an entry.
func (r *Registry[K, V]) Put(key K, value *V) {
	delete(r.older, key)
	if r.recent == nil || len(r.recent) == generationSize {
		r.forgot = r.forgot || len(r.older) > 0
		r.recent, r.older = map[K]*V{}, r.recent
	}
	r.recent[key] = value
}

// Delete removes an entry.
func (r *Registry[K, V]) Delete(key K) {
	delete(r.recent, key)
	delete(r.older, key)
}

// Forgot reports whether an entry that Get does not find may have been there.
func (r *Registry[K, V]) Forgot() bool { return r.forgot }
