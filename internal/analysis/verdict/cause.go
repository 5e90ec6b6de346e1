package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// A Cause is the commonest reason why some requests went badly.
// The zero value stands for none, or none that the record names.
type Cause struct {
	Name  string
	Count int64 // the requests that it accounts for
	Total int64 // all that went badly
}

// String gives "status 503 (90 of 100)", or "" for the zero value.
func (c Cause) String() string {
	if c.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s of %s)", c.Name, format.Count(c.Count), format.Count(c.Total))
}

// clause is the cause as the end of a reason.
func (c Cause) clause() string {
	if c.Count == 0 {
		return ""
	}
	return "; leading cause: " + c.String()
}

// CitedBy reports whether one of a run's reasons names the same requests, perhaps in other words.
func (c Cause) CitedBy(r Run) bool {
	return c.Count > 0 && slices.ContainsFunc(r.causes, func(cited Cause) bool {
		return cited.Count == c.Count && cited.Total == c.Total
	})
}

// LeadingFailure gives the leading cause among a window's requests that failed or timed out.
func LeadingFailure(w *record.Window, timeout time.Duration) Cause {
	recorded := w.Causes()
	if recorded == nil && w.Count(record.Failed) > 0 {
		return Cause{}
	}
	counts := map[string]int64{"no answer within " + format.Duration(timeout): w.Count(record.TimedOut)}
	maps.Copy(counts, recorded)
	return commonest(counts, w.Count(record.Failed, record.TimedOut))
}

// leadingCause gives the leading cause among all of a window's requests that were not served.
func leadingCause(w *record.Window) Cause {
	counts := map[string]int64{
		"timeouts": w.Count(record.TimedOut), "degraded answers": w.Count(record.Degraded),
		"wrong answers": w.Count(record.Wrong), "unsent requests": w.Count(record.Unsent),
	}
	unnamed := w.Count(record.Failed)
	for name, n := range w.Causes() {
		counts[name] += n
		unnamed -= n
	}
	leading := commonest(counts, w.Ended()-w.Count(record.OK, record.NotFound))
	if leading.Count < unnamed {
		return Cause{}
	}
	return leading
}

// commonest picks the highest count. A tie goes to the first name in the alphabet.
func commonest(counts map[string]int64, total int64) Cause {
	byCount := func(a, b string) int { return cmp.Compare(counts[a], counts[b]) }
	name := slices.MaxFunc(slices.Sorted(maps.Keys(counts)), byCount)
	if counts[name] == 0 {
		return Cause{}
	}
	return Cause{Name: name, Count: counts[name], Total: total}
}
