package cache

import (
	"strconv"

	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// HotKeySplit keeps the hottest products under several keys and reads one at
// random, so that one Cluster shard does not take all their load. Every fill
// and delete goes to all the copies.
type HotKeySplit struct {
	Top    units.Count `yaml:"top" default:"10" min:"1" max:"100k" doc:"How many of the most popular products are copied."`
	Copies int         `yaml:"copies" default:"6" min:"2" max:"64" doc:"Keys for each; best a multiple of the number of shards."`
}

const clusterSlots = 16384

func (h HotKeySplit) configure(s *store) {
	suffixes := spreadTags(h.Copies)
	s.keySuffixes = func(id catalog.ID) []string {
		if id < 1 || id > catalog.ID(h.Top) {
			return oneKey
		}
		return suffixes
	}
}

func (HotKeySplit) prepare(*instance) installer { return nil }

// spreadTags returns n hash tags whose slots lie in the middle of n equal parts
// of the slot range. Plain suffixes would leave it to chance whether copies
// share a shard; asking the Cluster would let instances disagree on the keys.
func spreadTags(n int) (suffixes []string) {
	const tolerance = 16 // slots
	for candidate := 0; len(suffixes) < n; candidate++ {
		tag := strconv.Itoa(candidate)
		middle := (2*len(suffixes) + 1) * clusterSlots / (2 * n)
		if distance := slotOf(tag) - middle; -tolerance < distance && distance < tolerance {
			suffixes = append(suffixes, ":{"+tag+"}")
		}
	}
	return suffixes
}

// slotOf is Redis Cluster's hash, CRC-16/XMODEM, which go-redis does not export.
func slotOf(tag string) int {
	const polynomial = 0x1021
	var crc uint16
	for _, b := range []byte(tag) {
		crc ^= uint16(b) << 8
		for range 8 {
			topBit := crc >> 15
			crc = (crc << 1) ^ (topBit * polynomial)
		}
	}
	return int(crc % clusterSlots)
}
