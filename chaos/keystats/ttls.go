package keystats

import "time"

// deadlines tells TTLs that are scattered from those that count down to one moment, such as midnight.
// Both vary, but keys with the second kind all expire together.
type deadlines struct {
	last         time.Duration
	moved, total int64
}

func (d *deadlines) add(now moment, ttl time.Duration) {
	deadline := now.answered + min(ttl, forever)
	tolerance := 50*time.Millisecond + now.answered - now.sent
	if ttl%time.Second == 0 { // the service rounded it
		tolerance += time.Second
	}
	if (deadline - d.last).Abs() > tolerance {
		d.moved++
	}
	d.last = deadline
	d.total++
}

// areShared reports whether nine keys in ten expire with the one that was written before them.
func (d *deadlines) areShared() bool { return 10*d.moved < d.total }

// hasGaps reports whether the middle 80% of some TTLs, in milliseconds, leap from one value to the next,
// as the fixed TTLs of several caches do. Jitter leaves no gap of more than a second and a fifth of the TTL.
func hasGaps(ttl *spread) bool {
	const second = 1100 // with the error of a bucket
	previous, last := ttl.percentile(10), ttl.percentile(90)
	for value := range ttl.all {
		if value <= previous || value > last {
			continue
		}
		if value-previous > max(second, value/5) {
			return true
		}
		previous = value
	}
	return false
}
