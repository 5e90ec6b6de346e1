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

func (a *auditor) checkAbsentRandom(ctx context.Context) result {
	b := &a.baseline
	keys := a.keys.inventKeys(requestsIn(2*time.Second, b.uncachedRate, 60))
	if len(keys) < 20 {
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
	case share <= toleratedAbsent:
		return pass("%d of %d absent IDs reached the database.", reached, asked)
	}
	plot := newTimePlot("Absent IDs, each asked for once", finding.InCounts, o.began)
	plot.addRunningCount("Requests", false, o.sentAt(), o.end())
	plot.addRunningCount("Reached the database", true, queryInstants(queries), o.end())
	return fail(&plot.Plot, "%d of %d absent IDs reached the database. A scraper that adds %s to %s "+
		"would cost the database %s queries a second.", reached, asked, format.Percent(scraperShare),
		rateText(b.peakRate), about(scraperShare*b.peakRate*shareOf(len(o.queries), len(keys))))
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
