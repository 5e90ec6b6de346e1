// Package cache is the read and write paths of the reference service.
package cache

import (
	"math"

	"github.com/cachedrill/cachedrill/target"
)

// These are moving here from package target.
type (
	Mitigations = target.Mitigations
	Refreshing  = target.Refreshing
)

// MitigationNames lists every mitigation.
func MitigationNames() []string { return target.MitigationNames() }

// BloomSize returns the bits and the hashes that a Bloom filter of so many IDs needs.
func BloomSize(ids, falsePositive float64) (bits, hashes float64) {
	bits = math.Ceil(-ids * math.Log(falsePositive) / (math.Ln2 * math.Ln2))
	return bits, math.Ceil(math.Ln2 * bits / ids)
}
