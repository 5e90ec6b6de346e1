package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

func assumptions(s *scenarios.Scenario, load *traffic, withRun bool) []string {
	notes := []string{
		"Requests are independent and arrive at random, and popularity does not drift.",
		"Redis and the service keep up, and a query takes query_time. An overloaded database is asked for more than this.",
		"The long run holds a phase's mean traffic for many TTLs, so any preload has expired.",
	}
	if withRun {
		notes = append(notes, "This run starts from cache.preload and empty local caches, as cachedrill run does. While it is shorter than the TTL it flatters the cache.")
	}
	notes = append(notes, "Redis memory is used_memory of Redis 7.0 with jemalloc, with expired keys that it has yet to remove, and without fragmentation, client buffers or a fork.")
	if len(s.Faults) > 0 {
		notes = append(notes, "The scenario's faults are left out; only a run shows what they do.")
	}
	if slices.ContainsFunc(s.Traffic, func(s loadgen.Stream) bool { return s.Keys.Absent != nil && s.Writes > 0 }) {
		notes = append(notes, "Absent IDs stay absent, though the scenario inserts some.")
	}
	return append(notes, load.notes...)
}

// warnings says where a variant is overloaded, or outside what is modelled.
func (m *model) warnings(v Variant) []string {
	warnings := []string{}
	var over []string
	full := false
	for _, p := range v.Phases {
		figures := []Figures{p.LongRun}
		if p.Run != nil {
			figures = append(figures, *p.Run)
		}
		if slices.ContainsFunc(figures, func(f Figures) bool { return f.DBDemand > m.readCapacity(v.DBCapacity, p.Writes) }) {
			over = append(over, p.Name)
		}
		full = full || slices.ContainsFunc(figures, func(f Figures) bool { return f.RedisMemory > 0.99*m.sizes.limit*m.sizes.copies })
	}
	if len(over) > 0 {
		warnings = append(warnings, fmt.Sprintf("Demand is over what the database may run in: %s. Reads will queue or be shed, and the cache will do worse than estimated.", strings.Join(over, ", ")))
	}
	if policy := m.Redis.Eviction; full && m.sizes.limit > 0 {
		warning := fmt.Sprintf("Redis is full at %s a node.", format.Bytes(float64(m.Redis.MaxMemory)))
		if !strings.HasSuffix(policy, "lru") && !strings.HasSuffix(policy, "random") || strings.HasPrefix(policy, "volatile") && m.Mitigations.LogicalExpiry != nil {
			warning += fmt.Sprintf(" What %s then does is not modelled; every key is taken as evictable, by LRU or at random.", policy)
		}
		warnings = append(warnings, warning)
	}
	left := slices.DeleteFunc(slices.Clone(v.Mitigations), func(name string) bool { return name != "warmup" && name != "hot_key_split" })
	if m.Retries != nil {
		left = append(left, "retries")
	}
	if len(left) > 0 {
		warnings = append(warnings, fmt.Sprintf("Not modelled: %s.", strings.Join(left, ", ")))
	}
	return warnings
}
