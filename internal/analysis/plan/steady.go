package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// maxNullMarkers bounds the null markers of a steady start, and the absent IDs that are drawn one by one.
const maxNullMarkers = 10_000_000

// SteadyState gives the long run from which a variant with cache.preload: steady starts, in the form
// from which the reference service draws its keys. It is nil for any other variant.
func SteadyState(s *scenarios.Scenario, v scenarios.Variant) (cache.SteadyState, error) {
	if !startsSteady(v) {
		return nil, nil
	}
	state, err := steadyState(s, v)
	if err != nil {
		return nil, v.ErrorAt(err, "cache", "preload")
	}
	return state, nil
}

func startsSteady(v scenarios.Variant) bool { return v.Cache.Preload.Steady != nil }

func steadyState(s *scenarios.Scenario, v scenarios.Variant) (cache.SteadyState, error) {
	if slices.ContainsFunc(s.Traffic, isTrace) {
		return nil, errors.New("steady needs each key's long-run rate, which a trace does not give; " +
			"use preload: none, and a settle of one TTL or more")
	}
	traffic, err := newTraffic(s, true, true)
	if err != nil {
		return nil, err
	}
	m := newModel(v, traffic)
	keys, sum := m.steadyKeys(s)
	if m.isFull(m.redisMemory(sum)) && !m.evictionIsModelled() {
		return nil, fmt.Errorf("steady cannot tell which keys a full Redis keeps under %s; "+
			"use allkeys-lru or allkeys-random, or raise redis.maxmemory", m.Redis.Eviction)
	}

	state, markers := cache.SteadyState{}, 0.0
	var passesBloom func(catalog.ID) bool
	for i := range keys {
		k := &keys[i]
		if !m.storedAtStart(k) {
			continue
		}
		b := m.steadyBand(k)
		switch {
		case k.absent && b.Len() > maxNullMarkers:
			// These are too many to go through. They are all alike, so the first stand for those that are held.
			b.Last = b.First + catalog.ID(math.Round(k.count*b.Stored)) - 1
			b.Stored, b.Redis, b.Kept = 1, cache.Occupancy{Held: 1}, 0
		case k.absent && m.bloom != nil:
			if passesBloom == nil {
				passesBloom = m.Mitigations.Bloom.Passes(m.Data)
			}
			b.Only = passing(b, passesBloom)
		}
		if k.absent {
			markers += float64(b.Len()) * b.Stored
		}
		state = append(state, b)
	}
	if markers > maxNullMarkers {
		return nil, fmt.Errorf("steady would store %s null markers, over the limit of %s; shorten null_cache.ttl",
			format.Number(markers), format.Number(maxNullMarkers))
	}
	return state, nil
}

// steadyKeys gives the keys in the long run of the traffic that a steady start names.
func (m *model) steadyKeys(s *scenarios.Scenario) ([]key, totals) {
	phase := s.SteadyPhase(m.Variant)
	keys := m.newKeys()
	sum := m.advance(keys, m.traffic.rates(phase.From, phase.Until), timeStep{length: forever})
	return keys, sum
}

// storedAtStart reports whether a steady start stores any of a band's keys. It leaves out the null markers that are
// hardly ever read, such as a scraper's: there can be millions, and they matter only where they take others' room.
func (m *model) storedAtStart(k *key) bool {
	const negligibleHitRatio = 0.001
	if k.absent && k.redis.held < negligibleHitRatio && m.Redis.MaxMemory == 0 {
		return false
	}
	return k.count > 0 && k.ttl > 0 && k.reads > 0
}

func (m *model) steadyBand(k *key) cache.Band {
	fresh := k.redis.entryState
	if m.expiresLogically(k) {
		fresh = k.logical.entryState
	}
	return cache.Band{
		First: catalog.ID(k.after) + 1, Last: catalog.ID(k.last),
		Stored: max(k.redis.held, fresh.held), Redis: cache.Occupancy{Held: fresh.held, Expired: fresh.expired},
		Local: cache.Occupancy{Held: k.local.held, Expired: k.local.expired}, Kept: k.admitted, Frequency: k.sketchCount,
		Reads: k.reads / m.instances, Writes: k.writes, Removals: k.redis.pastRemovals,
	}
}

// passing lists the IDs of a band that pass a test.
func passing(b cache.Band, passes func(catalog.ID) bool) []catalog.ID {
	ids := []catalog.ID{}
	for id := b.First; id <= b.Last; id++ {
		if passes(id) {
			ids = append(ids, id)
		}
	}
	return ids
}
