package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/loadgen"
)

// An observation is what the client and the proxies saw while one script was played.
type observation struct {
	began time.Time
	answers
	traffic
}

// An answer is what became of one request.
type answer struct {
	loadgen.Exchange
	sent time.Time
}

func (a answer) ended() time.Time { return a.sent.Add(a.Latency) }

// isServed counts a stand-in that the scenario's rules allow, since the client then has something to show.
func (a answer) isServed() bool { return a.Outcome == loadgen.OK || a.Outcome == loadgen.Degraded }

func (a answer) isNotFound() bool { return a.Outcome == loadgen.NotFound }

// isFailure is for a key that may not exist.
func (a answer) isFailure() bool { return !a.isServed() && !a.isNotFound() }

// describe names what happened, for a sentence such as "3 ended with ...".
func (a answer) describe() string {
	switch {
	case a.TimedOut:
		return "no answer within " + format.Duration(a.Latency)
	case a.Outcome == loadgen.Wrong:
		return "a wrong answer"
	case a.Status != 0:
		return fmt.Sprintf("status %d", a.Status)
	case a.Outcome == loadgen.Unsent:
		return "no request sent"
	}
	return "a failed connection"
}

type answers []answer

func (all answers) where(keep func(answer) bool) answers {
	return slices.DeleteFunc(slices.Clone(all), func(a answer) bool { return !keep(a) })
}

func (all answers) served() answers { return all.where(answer.isServed) }

func (all answers) unserved() answers { return all.where(func(a answer) bool { return !a.isServed() }) }

func (all answers) failures() answers { return all.where(answer.isFailure) }

// latency is the one at a quantile from 0 to 1, or 0 if there are no answers.
func (all answers) latency(quantile float64) time.Duration {
	if len(all) == 0 {
		return 0
	}
	latencies := make([]time.Duration, len(all))
	for i, a := range all {
		latencies[i] = a.Latency
	}
	slices.Sort(latencies)
	return latencies[int(quantile*float64(len(all)-1))]
}

func (all answers) medianLatency() time.Duration { return all.latency(0.5) }

func (all answers) meanLatency() (mean time.Duration) {
	for _, a := range all {
		mean += a.Latency / time.Duration(len(all))
	}
	return mean
}

// commonest returns an answer whose description the most share. There must be one.
func (all answers) commonest() answer {
	counts, commonest := map[string]int{}, all[0]
	for _, a := range all {
		counts[a.describe()]++
		if counts[a.describe()] > counts[commonest.describe()] {
			commonest = a
		}
	}
	return commonest
}

// describe says how some requests ended: "all with status 500". There must be one.
func (all answers) describe() string {
	commonest := all.commonest().describe()
	if slices.ContainsFunc(all, func(a answer) bool { return a.describe() != commonest }) {
		return "most often with " + commonest
	}
	return "all with " + commonest
}

func shareOf(part, whole int) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
