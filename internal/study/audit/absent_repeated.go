package audit

import (
	"context"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// A dead link asks for the same absent ID again and again. A filter of IDs stops most absent ones, so the check first
// looks for one that does reach the database: a made-up one, one just past the end, or an item that was deleted.
// Reads go one at a time, so that each query has one possible cause, and singleflight has nothing to merge.

const (
	absentRepeats = 24
	// searchTime and searchedKeys bound the search among each kind of absent ID.
	searchTime, searchedKeys = 3 * time.Second, 150
)

// An absentSearch looks for absent IDs that reach the database.
type absentSearch struct {
	*auditor
	isOwn func(query) bool
	// firstKey is the key for which each distinct query was first made. One that is made for another key too,
	// such as a list of suggestions on every error page, is not a search for the key.
	firstKey map[uint64]string
	asked    answers
}

func (a *auditor) newAbsentSearch() *absentSearch {
	return &absentSearch{auditor: a, isOwn: a.baseline.ownQueries(), firstKey: map[uint64]string{}}
}

func (a *auditor) checkAbsentRepeated(ctx context.Context) result {
	s := a.newAbsentSearch()
	invented := a.keys.inventKeys(searchedKeys)
	if len(invented) < 2 {
		return notAnsweredAsAbsent(nil)
	}
	s.ask(ctx, invented[0])

	listed := slices.Concat(a.keys.absent, a.keys.all[:min(searchedKeys, len(a.keys.all))])
	listed = slices.DeleteFunc(listed, func(key string) bool { return slices.Contains(a.keys.warm, key) })
	repeated := 0
	for _, candidates := range [][]string{invented[1:], a.keys.justPastTheEnd(5), listed} {
		key, found := s.findOneThatReaches(ctx, candidates)
		if !found {
			continue
		}
		if failure, failed := s.repeat(ctx, key); failed {
			return failure
		}
		repeated++
	}

	absent := s.asked.where(answer.isNotFound)
	switch {
	case len(absent) == 0:
		return notAnsweredAsAbsent(s.asked[:1])
	case repeated == 0:
		return pass("None of %s reached the database even once.", counted(len(absent), "absent ID", "absent IDs"))
	}
	return pass("An absent ID that had reached the database was asked for again %d times, and no longer did.",
		absentRepeats)
}

// ask reads a key, at no more than the audit's rate. It returns the queries that were made for that key alone.
func (s *absentSearch) ask(ctx context.Context, key string) (observation, []query) {
	o := s.read(ctx, key)
	s.keys.markUsed(key)
	lifecycle.Sleep(ctx, time.Until(o.began.Add(seconds(1/s.baseline.uncachedRate))))
	own := o.queriesWhere(func(q query) bool {
		if _, seen := s.firstKey[q.identity]; !seen {
			s.firstKey[q.identity] = key
		}
		return s.isOwn(q) && s.firstKey[q.identity] == key
	})
	s.asked = append(s.asked, o.answers...)
	return o, own
}

func (s *absentSearch) findOneThatReaches(ctx context.Context, keys []string) (key string, found bool) {
	began := time.Now()
	for _, key := range keys {
		o, own := s.ask(ctx, key)
		if o.answers[0].isNotFound() && len(own) > 0 {
			return key, true
		}
		if time.Since(began) > searchTime || ctx.Err() != nil {
			break
		}
	}
	return "", false
}

// repeat goes by the later half of the repeats. In the first, each instance may still have to learn of the absence.
func (s *absentSearch) repeat(ctx context.Context, key string) (_ result, failed bool) {
	s.awaitFills(ctx)
	var all answers
	var reached []time.Time
	reachedLater, queries := 0, 0
	for i := range absentRepeats {
		o, own := s.ask(ctx, key)
		all = append(all, o.answers...)
		queries += len(o.queries)
		if len(own) == 0 {
			continue
		}
		reached = append(reached, own[0].sent)
		if i >= absentRepeats/2 {
			reachedLater++
		}
	}
	if 2*reachedLater <= absentRepeats/2 {
		return result{}, false
	}

	s.facts.AbsentKeys = slices.Insert(s.facts.AbsentKeys, 0, key)
	plot := newTimePlot("One absent ID, asked for again and again", finding.InCounts, all[0].sent)
	plot.addRunningCount("Requests", false, all.sentAt(), all.end())
	plot.addRunningCount("Reached the database", true, reached, all.end())
	const deadLinkShare = 0.01
	peak := s.baseline.peakRate
	return fail(&plot.Plot, "One absent ID was asked for again %d times, and %d of those reached the database. "+
		"A dead link that takes %s of %s would cost the database %s queries a second.",
		absentRepeats, len(reached), format.Percent(deadLinkShare), rateText(peak),
		about(deadLinkShare*peak*shareOf(queries, absentRepeats))), true
}
