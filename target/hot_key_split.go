package target

import (
	"strconv"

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

func (h *HotKeySplit) shape(c *cache) {
	suffixes := spreadTags(h.Copies)
	c.copies = func(id ID) []string {
		if id < 1 || id > ID(h.Top) {
			return nil
		}
		return suffixes
	}
}

// spreadTags returns n hash tags whose slots lie in the middle of n equal parts
// of the slot range. Plain suffixes would leave it to chance whether copies
// share a shard; asking the Cluster would let instances disagree on the keys.
func spreadTags(n int) []string {
	const tolerance = 16
	suffixes := make([]string, n)
	for i, candidate := 0, 0; i < n; candidate++ {
		tag := strconv.Itoa(candidate)
		if off := slotOf(tag) - (2*i+1)*clusterSlots/(2*n); -tolerance < off && off < tolerance {
			suffixes[i] = ":{" + tag + "}"
			i++
		}
	}
	return suffixes
}

// slotOf is Redis Cluster's CRC-16, which go-redis does not export.
func slotOf(tag string) int {
	var crc uint16
	for _, b := range []byte(tag) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc % clusterSlots)
}
