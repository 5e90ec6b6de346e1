package cache

import (
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// TTLJitter adds a uniform share of the TTL to every TTL in Redis, those of
// preloads, warm-ups and null markers included, so that keys written together
// do not expire together.
type TTLJitter struct {
	Spread units.Ratio `yaml:"spread" default:"20%" doc:"The most that is added, as a share of the TTL."`
}

func (j TTLJitter) configure(s *store) {
	s.jitter = func(ttl time.Duration, random float64) time.Duration {
		return ttl + time.Duration(random*float64(j.Spread)*float64(ttl))
	}
}

func (TTLJitter) prepare(*instance) installer { return nil }
