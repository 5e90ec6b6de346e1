package cache

import (
	"iter"
	"maps"
	"reflect"
	"slices"
)

// Mitigations lists every mitigation, in the order that a read meets them. A nil one is off.
//
// To add one, write a file with a struct of settings that has the two methods of mitigation (db_limit.go
// is a short one to copy), and add its line here.
type Mitigations struct {
	DropAbandoned Toggle[DropAbandoned] `yaml:"drop_abandoned" doc:"Do no work for a request that is past its deadline or whose client has hung up."`
	IDCheck       Toggle[IDCheck]       `yaml:"id_check" doc:"Refuse IDs that cannot be valid."`
	Bloom         Toggle[Bloom]         `yaml:"bloom" doc:"Refuse IDs that a filter of all products has never seen."`
	NullCache     Toggle[NullCache]     `yaml:"null_cache" doc:"Cache the answer that a product does not exist."`
	Fallback      Toggle[Fallback]      `yaml:"fallback" doc:"When a read fails, serve a stale copy, a snapshot or a placeholder."`
	LocalCache    Toggle[LocalCache]    `yaml:"local_cache" doc:"Keep hot products in each instance, in front of Redis."`
	DBConcurrency Toggle[DBConcurrency] `yaml:"db_concurrency" doc:"Cap the queries under way and the workers that wait for them (a bulkhead)."`
	Singleflight  Toggle[Singleflight]  `yaml:"singleflight" doc:"Let concurrent reads of one product in one instance share one lookup."`
	HotKeySplit   Toggle[HotKeySplit]   `yaml:"hot_key_split" doc:"Copy the hottest keys across Cluster shards."`
	BigValues     Toggle[BigValues]     `yaml:"big_values" doc:"Compress or split large values."`
	TTLJitter     Toggle[TTLJitter]     `yaml:"ttl_jitter" doc:"Add a random spread to every TTL in Redis."`
	LogicalExpiry Toggle[LogicalExpiry] `yaml:"logical_expiry" doc:"Keep expired values in Redis and serve them while one task refreshes them."`
	EarlyRefresh  Toggle[EarlyRefresh]  `yaml:"early_refresh" doc:"Refresh a value shortly before it expires, by chance (XFetch)."`
	Mutex         Toggle[DrilledMutex]  `yaml:"mutex" doc:"Let one request across all instances rebuild a key, under a lock in Redis."`
	DBLimit       Toggle[DBLimit]       `yaml:"db_limit" doc:"Cap the rate of database reads."`
	Breaker       Toggle[Breaker]       `yaml:"breaker" doc:"Stop calling Redis or the database while it fails."`
	Warmup        Toggle[Warmup]        `yaml:"warmup" doc:"Load the most popular products at start, without blocking it."`
	Invalidation  Toggle[Invalidation]  `yaml:"invalidation" doc:"How a write reaches Redis. When off, the key is deleted after the update."`
}

// A Toggle is a plain pointer to a mitigation's settings. Its constraint makes the compiler check each
// line of Mitigations, so a mitigation with a missing or mistyped method does not compile.
type Toggle[M mitigation] = *M

// A mitigation is a struct of settings with these methods, on a value receiver. Neither is optional, since
// the compiler cannot tell an optional method that is left out from one that is mistyped.
type mitigation interface {
	// configure changes how values are kept in Redis, if the mitigation needs to. It also runs with no
	// service, for the values that are loaded before a run.
	configure(s *store)
	// prepare makes the mitigation's state in one instance, and returns its installer, or nil if it leaves
	// the path alone. It runs once as the instance starts, even if the mitigation is only enabled later.
	prepare(in *instance) installer
}

// An installer adds a mitigation to a path that is being built. It runs again whenever Enable builds a new
// path, so state that must survive that, such as a warm cache, is made in prepare and not here.
type installer func(p *path)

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

type namedMitigation struct {
	name string
	mitigation
}

// enabled lists the mitigations that are on, in order.
func (m Mitigations) enabled() (on []namedMitigation) {
	for name, value := range m.fields() {
		if !value.IsNil() {
			on = append(on, namedMitigation{name, value.Interface().(mitigation)})
		}
	}
	return on
}

// with returns m with the named mitigations taken from more, unless they are on already.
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
func (m Mitigations) Names() (names []string) {
	for _, on := range m.enabled() {
		names = append(names, on.name)
	}
	return names
}

// MitigationNames lists every mitigation.
func MitigationNames() (names []string) {
	for name := range new(Mitigations).fields() {
		names = append(names, name)
	}
	return names
}
