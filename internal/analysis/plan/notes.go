package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// assumptions lists what every estimate of a scenario rests on.
func assumptions(s *scenarios.Scenario, withRun bool) []string {
	notes := []string{
		"Requests are independent and arrive at random, and popularity does not drift.",
		"Redis and the service keep up, and a query takes query_time. An overloaded database is asked for more than this.",
		"The long run holds a phase's mean traffic for many TTLs, so any preload has expired.",
	}
	if withRun && slices.ContainsFunc(s.Variants, startsSteady) {
		notes = append(notes, "With cache.preload: steady, this run starts from the long run of that phase, "+
			"as cachedrill run does. Null markers that would hardly ever be read are left out, unless Redis can fill.")
	}
	if withRun && slices.ContainsFunc(s.Variants, func(v scenarios.Variant) bool { return !startsSteady(v) }) {
		notes = append(notes, "This run starts from cache.preload and empty local caches, as cachedrill run does. "+
			"While it is shorter than the TTL it flatters the cache.")
	}
	notes = append(notes, "Redis memory is used_memory of Redis 7.0 with jemalloc, "+
		"with expired keys that it has yet to remove, and without fragmentation, client buffers or a fork.")
	if len(s.Faults) > 0 {
		notes = append(notes, "The scenario's faults are left out; only a run shows what they do.")
	}
	inserts := func(s loadgen.Stream) bool { return s.Keys.Absent != nil && s.Writes > 0 }
	if slices.ContainsFunc(s.Traffic, inserts) {
		notes = append(notes, "Absent IDs stay absent, though the scenario inserts some.")
	}
	return notes
}

// warnings says where a variant is overloaded, or outside what is modelled.
func (m *model) warnings(v Variant) []string {
	warnings := []string{}
	var overloaded []string
	var peakMemory float64
	for _, p := range v.Phases {
		run := cmp.Or(p.Run, &p.LongRun)
		if max(p.LongRun.DBDemand, run.DBDemand) > m.readCapacity(v.DBCapacity, p.Writes) {
			overloaded = append(overloaded, p.Name)
		}
		peakMemory = max(peakMemory, p.LongRun.RedisMemory, run.RedisMemory)
	}
	if len(overloaded) > 0 {
		warnings = append(warnings, "Demand is over what the database may run in: "+strings.Join(overloaded, ", ")+
			". Reads will queue or be shed, and the cache will do worse than estimated.")
	}
	if m.isFull(peakMemory) {
		warnings = append(warnings, m.fullRedisWarning())
	}
	isModelled := func(name string) bool {
		return !slices.Contains([]string{"warmup", "hot_key_split", "drop_abandoned"}, name)
	}
	leftOut := slices.DeleteFunc(slices.Clone(v.Mitigations), isModelled)
	if m.Retries != nil {
		leftOut = append(leftOut, "retries")
	}
	if m.Database.CPU > 0 {
		warnings = append(warnings, "Under database.cpu a query's time and the capacity are not known; measure them with "+
			"cachedrill capacity. Queries are taken to be instant, so stampedes are larger than estimated.")
	}
	if len(leftOut) > 0 {
		warnings = append(warnings, fmt.Sprintf("Not modelled: %s.", strings.Join(leftOut, ", ")))
	}
	return warnings
}

func (m *model) fullRedisWarning() string {
	warning := fmt.Sprintf("Redis is full at %s a node.", format.Bytes(float64(m.Redis.MaxMemory)))
	if !m.evictionIsModelled() {
		warning += " What " + m.Redis.Eviction + " then does is not modelled; " +
			"every key is taken as evictable, by LRU or at random."
	}
	return warning
}

// isFull reports whether so much memory, over all nodes, is at Redis's limit.
func (m *model) isFull(memory float64) bool {
	const nearlyFull = 0.99
	return m.sizes.limit > 0 && memory > nearlyFull*m.sizes.limit*m.sizes.copies
}

func (m *model) evictionIsModelled() bool {
	policy := m.Redis.Eviction
	// A volatile policy evicts only keys with a TTL, and logical_expiry sets none.
	cannotEvict := strings.HasPrefix(policy, "volatile") && m.Mitigations.LogicalExpiry != nil
	return !cannotEvict && (strings.HasSuffix(policy, "lru") || strings.HasSuffix(policy, "random"))
}
