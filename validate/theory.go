package main

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// chance is the share by which a Poisson count may miss its mean: three deviations.
func chance(mean float64) float64 { return 3 / math.Sqrt(mean) }

func herd(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	expiries := float64(len(r.Runs[0].Faults))
	each := func(variant string) float64 { return r.of(variant, "").total(record.DBDemand) / expiries }
	return []line{
		near("queries an expiry: 1 + rate × rebuild", format.Number, each("none"), 201, chance(201*expiries)),
		between("with singleflight on 4 instances", format.Number, each("singleflight"), 4, 4),
		between("with mutex", format.Number, each("mutex"), 1, 1),
	}, nil
}

func earlyRefresh(t *trial) ([]line, error) {
	// The mean is e and one expiry deviates by 2.2, so it takes this many to stay under 3.
	r, err := t.run("--repeat", "3")
	if err != nil {
		return nil, err
	}
	return []line{
		between("rebuilds an expiry, over 600", format.Number, r.all().total(record.DBDemand)/600, 2, 3),
		between("misses", whole, r.all().total(record.RedisMisses), 0, 0),
	}, nil
}

func renewal(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	const rT = 3 * 0.5
	return []line{points("hit ratio: rT / (1 + rT)", r.all().value(record.RedisHitRatio), rT/(1+rT), 1)}, nil
}

func metastable(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	available := func(what, variant, phase string, low, high float64) line {
		return between("availability "+what, format.Percent, r.of(variant, phase).value(record.Availability), low, high)
	}
	return []line{
		points("hit ratio before the flush", r.of("none", "healthy").value(record.RedisHitRatio), 0.9, 1.5),
		available("before the flush", "none", "healthy", 0.999, 1),
		available("7 s after it", "none", "long-after", 0, 0.5),
		available("once the rate is a tenth", "none", "eased", 0.999, 1),
		available("7 s after it, with db_limit", "db_limit", "long-after", 0.95, 1),
	}, nil
}

func nullCache(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	demand := func(variant, phase string) float64 { return r.of(variant, phase).value(record.DBDemand) }
	growth := func(variant string) float64 {
		w := r.of(variant, "unique")
		return (w.value(record.RedisMemory) - r.of(variant, "start").value(record.RedisMemory)) / w.total(record.Offered)
	}
	return []line{
		near("queries/s, IDs that never repeat: as without", format.Number, demand("null_cache", "unique"), demand("none", "unique"), 0.02),
		between("Redis memory added by each", format.Bytes, growth("null_cache")-growth("none"), 100, 300),
		between("share of queries left, IDs that repeat", format.Percent, demand("null_cache", "repeating")/demand("none", "repeating"), 0, 0.01),
	}, nil
}

func jitter(t *trial) ([]line, error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	const keys = 6000.0
	return []line{
		near("peak expiries/s, no jitter: N", format.Number, r.of("none", "due").peak(record.RedisExpired), keys, 0.02),
		near("with 5 s on 30 min: N / J", format.Number, r.of("5s", "due").peak(record.RedisExpired), keys/5, chance(keys/5)),
		near("with 10% on 30 min: N / J", format.Number, r.of("180s", "due").peak(record.RedisExpired), keys/180, chance(keys/180)),
	}, nil
}

func bloom(t *trial) (lines []line, err error) {
	r, err := t.run()
	if err != nil {
		return nil, err
	}
	for _, oneIn := range []float64{100, 1000, 10000} {
		w := r.of(fmt.Sprint("one-in-", oneIn), "")
		passed := w.total(record.BloomFalsePositives)
		expected := (passed + w.total(record.BloomRefusals)) / oneIn
		const unevenFill = 0.05 // of one filter, and its whole number of hashes
		lines = append(lines, near(fmt.Sprintf("false positives at %v%%", 100/oneIn), format.Number, passed, expected, unevenFill+chance(expected)))
	}
	return append(lines, between("real products denied", whole, r.all().total(record.Wrong), 0, 0)), nil
}
