// Package format writes measured values and users' names for people to read.
package format

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// NoData stands for what was not measured.
const NoData = "no data"

// Timeout stands for a latency that is known only to be over the timeout.
const Timeout = "timeout"

// significant keeps so many digits, but never rounds a whole number.
func significant(v float64, digits int) string {
	if v == 0 {
		return "0"
	}
	return decimals(v, max(digits-1-int(math.Floor(math.Log10(math.Abs(v)))), 0))
}

func decimals(v float64, n int) string {
	s := strconv.FormatFloat(v, 'f', n, 64)
	if n > 0 {
		s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	return s
}

// Number writes 0.25, 998, 4,600, 120k or 1.5M.
func Number(v float64) string {
	switch size := math.Abs(v); {
	case size >= 999_500:
		return significant(v/1e6, 3) + "M"
	case size >= 9_999.5:
		return significant(v/1e3, 3) + "k"
	case size >= 999.5:
		return Count(int64(math.Round(v)))
	}
	return significant(v, 3)
}

// Count writes every digit: 1,234,567.
func Count(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Percent writes a share of 1. Only all is 100%, and only none is 0%.
func Percent(share float64) string {
	if gap := 100 * (1 - share); gap > 0 && gap < 1 {
		return decimals(100*share, 1-int(math.Floor(math.Log10(gap)))) + "%"
	}
	if share < 0.01 {
		return significant(100*share, 2) + "%"
	}
	return decimals(100*share, 1) + "%"
}

// Seconds writes 0.54 ms, 15 ms or 1.2 s.
func Seconds(s float64) string {
	switch size := math.Abs(s); {
	case size == 0:
		return "0 s"
	case size < 0.001:
		return significant(s*1e3, 2) + " ms"
	case size < 0.9995:
		return significant(s*1e3, 3) + " ms"
	}
	return significant(s, 3) + " s"
}

// LongTime is Seconds that goes on to 12 min and 1.5 h.
func LongTime(seconds float64) string {
	switch {
	case seconds >= 3600:
		return Number(seconds/3600) + " h"
	case seconds >= 120:
		return Number(seconds/60) + " min"
	}
	return Seconds(seconds)
}

// Duration is Seconds for a time.Duration.
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// Instant writes a time of the run to the millisecond: 16.002 s.
func Instant(d time.Duration) string { return decimals(d.Seconds(), 3) + " s" }

// Span writes a stretch of the run: 16–18.5 s.
func Span(from, until time.Duration) string {
	if Instant(from) == Instant(until) {
		return Instant(from)
	}
	return decimals(from.Seconds(), 3) + "–" + Instant(until)
}

// Bytes writes 512 B, 10 KB or 1.2 GB.
func Bytes(v float64) string {
	units := []string{"B", "KB", "MB", "GB", "TB"}
	for ; math.Abs(v) >= 999.5 && len(units) > 1; units = units[1:] {
		v /= 1000
	}
	return significant(v, 3) + " " + units[0]
}

// In writes a value in a unit.
func In(unit record.Unit, v float64) string {
	switch unit {
	case record.Share:
		return Percent(v)
	case record.Seconds:
		return Seconds(v)
	case record.Bytes:
		return Bytes(v)
	}
	return Number(v)
}

// Of writes a metric's value in a window, or NoData.
func Of(w *record.Window, m record.Metric) string {
	v, ok := w.Value(m)
	if !ok {
		return NoData
	}
	return In(m.Unit(), v)
}

// Latency is Of for a percentile. One that lands on requests which timed out is
// no measured time, so it reads as Timeout.
func Latency(w *record.Window, m record.Metric, timeout time.Duration) string {
	if AtTimeout(w, m, timeout) {
		return Timeout
	}
	return Of(w, m)
}

// AtTimeout reports whether a percentile lands on requests that timed out.
func AtTimeout(w *record.Window, m record.Metric, timeout time.Duration) bool {
	p, ok := m.Percentile()
	return ok && w.Count(record.TimedOut) > 0 && w.Latency().Percentile(p) >= timeout
}
