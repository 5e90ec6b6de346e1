package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// Headline is the verdict, with what a pass could not rule out.
func (r Result) Headline() string {
	var noisy []string
	for _, row := range r.Rows {
		if row.Status == Noisy {
			noisy = append(noisy, string(row.Metric))
		}
	}
	if r.Verdict == Pass && len(noisy) > 0 {
		slices.Sort(noisy)
		return "pass, though small changes in " + strings.Join(slices.Compact(noisy), ", ") + " were too noisy to judge"
	}
	return string(r.Verdict)
}

// Cells are the parts of a row in words, as its String has them.
type Cells struct{ Title, Name, Base, New, Change, Interval, Tolerance string }

// Cells words the row for a table.
func (r Row) Cells() Cells {
	return Cells{
		Title: r.title(), Name: r.name(), Base: r.side(r.Base, r.BaseTimeouts), New: r.side(r.New, r.NewTimeouts),
		Change: r.change(), Interval: r.interval(), Tolerance: r.tolerance(),
	}
}

func (r Row) isShare() bool { return r.ofStatus || isShare(r.Metric) }

func (r Row) name() string {
	name := string(r.Metric)
	if r.Stream != "" {
		name += " of " + r.Stream
	}
	if r.Scope == WholeRun && r.Metric != "p99" {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, r.Scope)
}

func (r Row) title() string { return r.Variant + ", " + r.name() }

// amount writes a value in the row's unit.
func (r Row) amount(v float64) string {
	switch {
	case r.isShare():
		return format.Percent(v)
	case r.Metric == record.RedisCommands:
		return format.Number(v) + "/request"
	case r.Metric.Kind() == record.ServerCount:
		return format.Number(v) + "/s"
	}
	return format.In(r.Metric.Unit(), v)
}

// side writes one side's figure, which is only a lower bound if any of its runs timed out.
func (r Row) side(mean *float64, timeouts int) string {
	switch {
	case mean == nil:
		return "–"
	case timeouts > 0:
		return "over " + r.amount(*mean)
	}
	return r.amount(*mean)
}

// change says what the percentage is of, where that is not the metric itself.
func (r Row) change() string {
	of := map[record.Metric]string{record.Availability: " failures", hitRatio: " misses"}[r.Metric]
	switch {
	case r.Change != nil:
		return percent(*r.Change) + of
	case r.Status == NoData || r.Status == TimedOut:
		return "–"
	case of != "":
		return "from no" + of
	}
	return "from none"
}

func (r Row) interval() string {
	if r.Low == nil {
		return "–"
	}
	return percent(*r.Low) + " to " + percent(*r.High)
}

// tolerance shows the limit that was applied: the percentage, or else the amount that took its place.
func (r Row) tolerance() string {
	if r.Base == nil || r.Allowed == r.Tolerance*(metricSpec{metric: r.Metric}).cost(*r.Base) {
		return format.Number(100*r.Tolerance) + "%"
	}
	if r.isShare() || r.Metric == record.DBCPU {
		return format.Number(100*r.Allowed) + " points"
	}
	return r.amount(r.Allowed)
}

// percent writes a change, as a factor once it is tenfold.
func percent(change float64) string {
	switch {
	case change >= 9:
		return "×" + format.Number(1+change)
	case change > -0.0005 && change < 0.0005:
		return "0%"
	case change > -0.0995 && change < 0.0995:
		return fmt.Sprintf("%+.1f%%", 100*change)
	}
	return fmt.Sprintf("%+.0f%%", 100*change)
}

func (r Row) String() string {
	switch {
	case r.Status == NoData:
		return r.title() + ": measured in some runs only, or in part of a run"
	case r.Status == Worse && r.Metric == record.Wrong && slices.Max(r.BaseRuns) == 0:
		return r.title() + ": new runs gave wrong answers that the base did not"
	}
	c := r.Cells()
	limits := "tolerance " + c.Tolerance
	if r.Low != nil {
		limits = "interval " + c.Interval + ", " + limits
	}
	text := fmt.Sprintf("%s: %s → %s, %s (%s)", c.Title, c.Base, c.New, c.Change, limits)
	if r.BadRuns == 0 || r.BadRuns == r.Pairs {
		return text
	}
	worst := slices.Max(r.NewRuns)
	if (metricSpec{metric: r.Metric}).moreIsBetter() {
		worst = slices.Min(r.NewRuns)
	}
	return fmt.Sprintf("%s; far worse than the base in %d of %d runs, at worst %s",
		text, r.BadRuns, r.Pairs, r.side(&worst, r.NewTimeouts))
}
