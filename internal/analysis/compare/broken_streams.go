package compare

import (
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// brokenStreams names each stream that does not work on one side or the other.
// Two sides that fail in the same way differ in no row, and that must not read as a pass.
func (m *match) brokenStreams() (reasons []string) {
	if len(m.pairs) == 0 {
		return nil
	}
	var bases, nexts []run
	for _, p := range m.pairs {
		bases, nexts = append(bases, p.base), append(nexts, p.next)
	}
	for _, stream := range bases[0].header.Streams {
		base, next := whyBroken(bases, stream), whyBroken(nexts, stream)
		subject := fmt.Sprintf("%s, stream %s", m.name(), stream)
		sent := func(r run) bool { return r.window(WholeRun, stream).Count(record.Offered) > 0 }
		switch {
		case !slices.ContainsFunc(m.runs(), sent):
			reasons = append(reasons, subject+" sent no request, so it was not compared; use longer runs")
		case base != "" && next != "":
			reasons = append(reasons, fmt.Sprintf("%s works on neither side: in the base %s, and in the new %s",
				subject, base, next))
		case base != "":
			reasons = append(reasons, fmt.Sprintf("%s: in the base %s, so it is no baseline", subject, base))
		case next != "":
			reasons = append(reasons, fmt.Sprintf("%s: in the new side %s", subject, next))
		}
	}
	return reasons
}

// enoughToJudgeAlone is the fewest requests on which a single run is called broken.
const enoughToJudgeAlone = 20

// whyBroken says how one side's stream fails most of its requests, in all its runs or in one, or gives "" if it works.
func whyBroken(runs []run, stream string) string {
	if why := whyBrokenTogether(runs, stream); why != "" {
		return why
	}
	for _, r := range runs {
		why := whyBrokenTogether([]run{r}, stream)
		if why != "" && r.window(WholeRun, stream).Count(record.Offered) >= enoughToJudgeAlone {
			return fmt.Sprintf("%s in repeat %d", why, r.Repeat)
		}
	}
	return ""
}

// whyBrokenTogether is whyBroken for the runs taken together.
func whyBrokenTogether(runs []run, stream string) string {
	var offered, found, notFound int64
	harmExpected := true
	for _, r := range runs {
		// A long outage may fail most of a run, so a stream is judged outside the faults if it can be.
		_, outside := r.splitByFaults()
		w := record.NewWindow(outside, r.streamIndexes(stream)...)
		if w.Count(record.Offered) == 0 {
			w = r.window(WholeRun, stream)
		}
		offered += w.Count(record.Offered)
		found += w.Count(record.OK)
		notFound += w.Count(record.NotFound)
		harmExpected = harmExpected && r.verdict.Harmed
	}
	share := func(count int64) string { return format.Percent(float64(count) / float64(offered)) }
	answered := found + notFound
	switch {
	case offered == 0:
		return ""
	case runs[0].header.KeysMustExist(runs[0].Variant, stream) && 2*notFound > answered:
		return share(notFound) + " of the requests got a 404"
	case answered == 0, 2*answered < offered && !harmExpected:
		return share(answered) + " of the requests got a true answer"
	}
	return ""
}
