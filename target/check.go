package target

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/units"
)

// CheckSize refuses settings that would store more before a run than Preload,
// LoadBatch and New allow. Later are the mitigations that may be switched on.
// It starts nothing.
func CheckSize(s Settings, later Mitigations) error {
	data := s.Data
	if err := checkStored("Redis", s.Cache.Preload.Of(data.Products), data.ValueSize); err != nil {
		return fmt.Errorf("cache.preload: %w", err)
	}
	if batch := s.Cache.Batch; batch != nil {
		if err := checkStored("Redis", min(batch.Top, data.Products), data.ValueSize); err != nil {
			return fmt.Errorf("cache.batch: %w", err)
		}
	}
	fallback := Config{Settings: s, Later: later}.possible().Fallback
	if fallback == nil {
		return nil
	}
	products := units.Count(math.Round(float64(fallback.Snapshot) * float64(data.Products)))
	return checkStored("fallback.snapshot", products, data.ValueSize)
}
