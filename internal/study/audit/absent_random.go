package audit

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
)

// A scraper asks for IDs that do not exist, each once. No cache can help, so they must be refused without a query.

// toleratedAbsent is the share of them that may reach the database. It is well above a Bloom filter's false positives.
const toleratedAbsent = 0.1

// absentSample is the fewest IDs that are made up, and leastAbsent the fewest from which that share can be told.
const absentSample, leastAbsent = 60, 20

func (a *auditor) checkAbsentRandom(ctx context.Context) result {
	b := &a.baseline
	keys := a.keys.inventKeys(requestsIn(2*time.Second, b.uncachedRate, absentSample))
	if len(keys) < leastAbsent {
		return notAnsweredAsAbsent(nil)
	}
	o := a.send(ctx, steadyReads(keys, len(keys), b.uncachedRate), longTimeout)
	absent, served := o.where(answer.isNotFound), o.served()
	for _, found := range absent {
		a.facts.AbsentKeys = append(a.facts.AbsentKeys, found.Key)
	}

	// A made-up key that exists is rebuilt like any other, and does not count.
	queries := distinctOfBusiestStatement(o.queriesWhere(b.ownQueries()))
	if len(queries) == 1 && !b.isRebuildQuery(queries[0]) {
		queries = nil // it is the service's own background work
	}
	asked := len(keys) - len(served)
	reached := min(max(len(queries)-len(served), 0), asked)
	share := shareOf(reached, asked)
	switch {
	case 2*len(served) > len(keys):
		return notAnsweredAsAbsent(served)
	case share <= toleratedAbsent && 2*len(absent) < len(keys):
		return notAnsweredAsAbsent(o.failures())
	case share > toleratedAbsent:
		return a.failAbsentRandom(o, queryInstants(queries), reached, asked)
	}
	if failure, failed := a.askForNearbyIDs(ctx); failed {
		return failure
	}
	return pass("%d of %d absent IDs reached the database.", reached, asked)
}

// askForNearbyIDs follows numbers far above the real IDs, which may have been refused only for their length.
// Many of those near the real ones may exist, so reads go one at a time, and each query has one possible cause.
func (a *auditor) askForNearbyIDs(ctx context.Context) (_ result, failed bool) {
	s := a.newAbsentSearch()
	var absent []observation
	var reached []time.Time
	for _, key := range a.keys.inventNearbyIDs(absentSample) {
		o, own := s.ask(ctx, key)
		if !o.answers[0].isNotFound() {
			continue
		}
		absent = append(absent, o)
		if len(own) > 0 {
			reached = append(reached, own[0].sent)
		}
	}
	if len(absent) < leastAbsent || shareOf(len(reached), len(absent)) <= toleratedAbsent {
		return result{}, false
	}

	all := joined(absent)
	all.began = absent[0].began
	a.facts.AbsentKeys = []string{all.answers[0].Key}
	failure := a.failAbsentRandom(all, reached, len(reached), len(absent))
	failure.evidence = "IDs far above the real ones were refused, but not those near them. " + failure.evidence
	return failure, true
}

func (a *auditor) failAbsentRandom(o observation, queries []time.Time, reached, asked int) result {
	plot := newTimePlot("Absent IDs, each asked for once", finding.InCounts, o.began)
	plot.addRunningCount("Requests", false, o.sentAt(), o.end())
	plot.addRunningCount("Reached the database", true, queries, o.end())
	peak := a.baseline.peakRate
	return fail(&plot.Plot, "%d of %d absent IDs reached the database. A scraper that adds %s to %s "+
		"would cost the database %s queries a second.", reached, asked, format.Percent(scraperShare),
		rateText(peak), about(scraperShare*peak*shareOf(len(o.queries), len(o.answers))))
}

// scraperShare is the part of the real load that evidence supposes to be for absent IDs.
const scraperShare = 0.1

// distinctOfBusiestStatement returns the first run of each distinct query, of the statement that has the most.
// That is one for each key that was looked for, however many queries a key takes.
func distinctOfBusiestStatement(queries []query) (busiest []query) {
	seen, byStatement := map[uint64]bool{}, map[string][]query{}
	for _, q := range queries {
		if seen[q.identity] {
			continue
		}
		seen[q.identity] = true
		byStatement[q.statement] = append(byStatement[q.statement], q)
		if len(byStatement[q.statement]) > len(busiest) {
			busiest = byStatement[q.statement]
		}
	}
	return busiest
}
