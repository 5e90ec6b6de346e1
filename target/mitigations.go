package target

import (
	"iter"
	"maps"
	"reflect"
	"slices"
)

// Mitigations lists every mitigation, in the order that a read meets them.
// A nil one is off. To add one, write its file and add its line here.
type Mitigations struct {
	IDCheck       *IDCheck       `yaml:"id_check" doc:"Refuse IDs that cannot be valid."`
	Bloom         *Bloom         `yaml:"bloom" doc:"Refuse IDs that a filter of all products has never seen."`
	NullCache     *NullCache     `yaml:"null_cache" doc:"Cache the answer that a product does not exist."`
	Fallback      *Fallback      `yaml:"fallback" doc:"When a read fails, serve a stale copy, a snapshot or a placeholder."`
	LocalCache    *LocalCache    `yaml:"local_cache" doc:"Keep hot products in each instance, in front of Redis."`
	Singleflight  *Singleflight  `yaml:"singleflight" doc:"Let concurrent reads of one product in one instance share one lookup."`
	HotKeySplit   *HotKeySplit   `yaml:"hot_key_split" doc:"Copy the hottest keys across Cluster shards."`
	BigValues     *BigValues     `yaml:"big_values" doc:"Compress or split large values."`
	TTLJitter     *TTLJitter     `yaml:"ttl_jitter" doc:"Add a random spread to every TTL in Redis."`
	LogicalExpiry *LogicalExpiry `yaml:"logical_expiry" doc:"Keep expired values in Redis and serve them while one task refreshes them."`
	EarlyRefresh  *EarlyRefresh  `yaml:"early_refresh" doc:"Refresh a value shortly before it expires, by chance (XFetch)."`
	Mutex         *Mutex         `yaml:"mutex" doc:"Let one request across all instances rebuild a key, under a lock in Redis."`
	DBLimit       *DBLimit       `yaml:"db_limit" doc:"Cap the rate of database reads."`
	Breaker       *Breaker       `yaml:"breaker" doc:"Stop calling Redis or the database while it fails."`
	Warmup        *Warmup        `yaml:"warmup" doc:"Load the most popular products at start, without blocking it."`
	Invalidation  *Invalidation  `yaml:"invalidation" doc:"How a write reaches Redis. When off, the key is deleted after the update."`
}

// A mitigation changes an instance's path. prepare makes its state, once for
// each instance; the function it returns puts that state on a path, and runs
// again whenever the path is rebuilt, so that caches stay warm across Enable.
type mitigation interface {
	prepare(in *instance) func(*path)
}

// A cacheRule changes how values are kept in Redis, preloaded ones included.
// A mitigation's settings are a mitigation, a cacheRule or both.
type cacheRule interface {
	shape(c *cache)
}

// fields yields each mitigation's name and its settable field.
func (m *Mitigations) fields() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range reflect.ValueOf(m).Elem().Fields() {
			if !yield(field.Tag.Get("yaml"), value) {
				return
			}
		}
	}
}

// those yields the mitigations that are on and are a T, by name.
func those[T any](m Mitigations) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for name, value := range m.fields() {
			if t, ok := reflect.TypeAssert[T](value); ok && !value.IsNil() && !yield(name, t) {
				return
			}
		}
	}
}

// with returns m and those of more that are off in m and have one of the names.
func (m Mitigations) with(more Mitigations, names ...string) Mitigations {
	offered := maps.Collect(more.fields())
	for name, value := range m.fields() {
		if value.IsNil() && slices.Contains(names, name) {
			value.Set(offered[name])
		}
	}
	return m
}

// Names lists the mitigations that are on.
func (m Mitigations) Names() []string {
	var names []string
	for name, value := range m.fields() {
		if !value.IsNil() {
			names = append(names, name)
		}
	}
	return names
}

// MitigationNames lists every mitigation.
func MitigationNames() []string {
	var names []string
	for name := range new(Mitigations).fields() {
		names = append(names, name)
	}
	return names
}
