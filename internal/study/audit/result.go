package audit

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// A result is what one experiment came to.
type result struct {
	status   finding.Status
	evidence string
	plot     *finding.Plot
	skipped  bool // as in finding.Check
	// restsOnTimeouts marks a failure of only some reads, all too slow, which a full machine could cause by itself.
	restsOnTimeouts bool
	spoiled         bool // it is unknown by chance, so another attempt may do better
	eludesTimeline  bool // as in repro.Facts
}

func pass(text string, args ...any) result {
	return result{status: finding.Pass, evidence: fmt.Sprintf(text, args...)}
}

func fail(plot *finding.Plot, text string, args ...any) result {
	return result{status: finding.Fail, evidence: fmt.Sprintf(text, args...), plot: plot}
}

// unknown is given a text that says what to supply.
func unknown(text string, args ...any) result {
	return result{status: finding.Unknown, evidence: fmt.Sprintf(text, args...)}
}

func spoiled(text string, args ...any) result {
	found := unknown(text, args...)
	found.spoiled = true
	return found
}

// The rest of this file writes the parts of evidence.

// atPeak begins a sentence that carries a measurement over to the real load.
func (a *auditor) atPeak() string { return "At " + rateText(a.baseline.peakRate) }

func rateText(rate float64) string { return format.Count(int64(math.Round(rate))) + " requests/s" }

// about rounds an estimate to two digits, so that it does not look measured.
func about(v float64) string {
	step := math.Pow(10, max(0, math.Floor(math.Log10(v))-1))
	return "about " + format.Count(int64(math.Round(v/step)*step))
}

// counted writes "1 query" or "2 queries".
func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return format.Count(int64(n)) + " " + many
}

func ttlText(ttl time.Duration) string { return format.LongTime(ttl.Seconds()) }

func asSentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
