package main

import (
	"fmt"
	"math"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// poissonTolerance is the share by which a Poisson count may miss its mean: three deviations.
func poissonTolerance(mean float64) float64 { return 3 / math.Sqrt(mean) }

// herd counts the queries of a hot-key stampede: the first miss, and every read that arrives during its rebuild.
func herd(r result) []row {
	expiries := float64(len(r.Runs[0].Faults))
	queries := func(variant string) float64 { return r.window(variant, "").total(record.DBDemand) / expiries }
	return []row{
		near("queries an expiry: 1 + rate × rebuild", format.Number, queries("none"), 201, poissonTolerance(201*expiries)),
		between("with singleflight on 4 instances", format.Number, queries("singleflight"), 4, 4),
		between("with mutex", format.Number, queries("mutex"), 1, 1),
	}
}

// earlyRefresh expects e rebuilds an expiry from XFetch at beta 1, and no miss.
func earlyRefresh(r result) []row {
	return []row{
		between("rebuilds an expiry, over 600", format.Number, r.all().total(record.DBDemand)/600, 2, 3),
		between("misses", integer, r.all().total(record.RedisMisses), 0, 0),
	}
}

// renewal is a TTL cache under Poisson reads: each miss is followed by rT hits.
func renewal(r result) []row {
	const rT = 3 * 0.5
	return []row{withinPoints("hit ratio: rT / (1 + rT)", r.all().value(record.RedisHitRatio), rT/(1+rT), 1)}
}

// metastable is a service that stays down after a flush until its load falls, unless db_limit protects it.
func metastable(r result) []row {
	available := func(what, variant, phase string, low, high float64) row {
		return between("availability "+what, format.Percent, r.window(variant, phase).value(record.Availability), low, high)
	}
	return []row{
		withinPoints("hit ratio before the flush", r.window("none", "healthy").value(record.RedisHitRatio), 0.9, 1.5),
		available("before the flush", "none", "healthy", 0.999, 1),
		available("7 s after it", "none", "long-after", 0, 0.5),
		available("once the rate is a tenth", "none", "eased", 0.999, 1),
		available("7 s after it, with db_limit", "db_limit", "long-after", 0.95, 1),
	}
}

// nullCache helps only against absent IDs that repeat, and costs memory for those that do not.
func nullCache(r result) []row {
	demand := func(variant, phase string) float64 { return r.window(variant, phase).value(record.DBDemand) }
	growth := func(variant string) float64 {
		w := r.window(variant, "unique")
		before := r.window(variant, "start").value(record.RedisMemory)
		return (w.value(record.RedisMemory) - before) / w.total(record.Offered)
	}
	uniqueWith, uniqueWithout := demand("null_cache", "unique"), demand("none", "unique")
	repeatingLeft := demand("null_cache", "repeating") / demand("none", "repeating")
	return []row{
		near("queries/s, IDs that never repeat: as without", format.Number, uniqueWith, uniqueWithout, 0.02),
		between("Redis memory added by each", format.Bytes, growth("null_cache")-growth("none"), 100, 300),
		between("share of queries left, IDs that repeat", format.Percent, repeatingLeft, 0, 0.01),
	}
}

// jitter spreads the expiry of N keys evenly over J seconds.
func jitter(r result) []row {
	const keys = 6000.0
	peak := func(variant string) float64 { return r.window(variant, "due").peak(record.RedisExpired) }
	return []row{
		near("peak expiries/s, no jitter: N", format.Number, peak("none"), keys, 0.02),
		near("with 5 s on 30 min: N / J", format.Number, peak("5s"), keys/5, poissonTolerance(keys/5)),
		near("with 10% on 30 min: N / J", format.Number, peak("180s"), keys/180, poissonTolerance(keys/180)),
	}
}

// bloom lets absent IDs through at the rate it was sized for, and never refuses a product.
func bloom(r result) (rows []row) {
	for _, oneIn := range []float64{100, 1000, 10000} {
		w := r.window(fmt.Sprint("one-in-", oneIn), "")
		passed := w.total(record.BloomFalsePositives)
		expected := (passed + w.total(record.BloomRefusals)) / oneIn
		const unevenFill = 0.05 // one filter fills by chance, and its number of hashes is rounded
		figure := fmt.Sprintf("false positives at %v%%", 100/oneIn)
		rows = append(rows, near(figure, format.Number, passed, expected, unevenFill+poissonTolerance(expected)))
	}
	return append(rows, between("real products denied", integer, r.all().total(record.Wrong), 0, 0))
}
