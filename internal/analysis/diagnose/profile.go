package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// addProfile says which keys or statement an episode concerns, and drops the remedies that those keys have.
// The profile is of the whole run, so it names only what accounts for nearly all of that, and says so.
func (e *Episode) addProfile(w record.Wire, protections []Protection) {
	what, weight := patternWeight(e.Kind)
	patterns := cachePatterns(w)
	if w.Cache != nil && what != "" {
		p, share := largest(w.Cache.Patterns, weight)
		if share >= nearlyAll && p.Use == record.UseCache && p.Pattern != record.OtherPatterns {
			e.Evidence = append(e.Evidence, fmt.Sprintf("The keys %s had %s of the run's %s.",
				p.Pattern, format.Percent(share), what))
		}
	}
	if e.Kind == Breakdown {
		e.Evidence = append(e.Evidence, herdEvidence(patterns)...)
	}
	if w.Database != nil {
		e.Evidence = append(e.Evidence, statementEvidence(e.Kind, w.Database.Statements)...)
	}

	// A remedy is there already if it covers nearly all that the episode concerns.
	covered := map[string]float64{}
	total := sumOf(patterns, weight)
	for _, protection := range protections {
		i := slices.IndexFunc(patterns, func(p record.KeyPattern) bool { return p.Pattern == protection.Pattern })
		covered[protection.Mitigation] += weight(patterns[i])
	}
	// A rebuild lock does the work of coalescing, and hides it if the service has both.
	covered["singleflight"] += covered["mutex"]
	e.remedies = slices.DeleteFunc(slices.Clone(e.remedies), func(remedy string) bool {
		return total > 0 && covered[remedy] >= nearlyAll*total
	})
}

const nearlyAll = 0.8

// patternWeight gives how much of a kind of episode a pattern bears, and words for that if it is worth telling.
func patternWeight(kind Kind) (what string, weight func(record.KeyPattern) float64) {
	switch kind {
	case Penetration:
		return "misses that found no value", func(p record.KeyPattern) float64 { return float64(p.Unfilled + p.Markers) }
	case Breakdown:
		return "", func(p record.KeyPattern) float64 { return float64(max(p.MostFills-1, 0)) }
	case Avalanche, ColdCache:
		return "misses", func(p record.KeyPattern) float64 { return float64(p.Misses) }
	}
	return "", func(p record.KeyPattern) float64 { return float64(p.Hits + p.Misses) }
}

// herdEvidence names the pattern whose keys were rebuilt far more often than any other's.
func herdEvidence(patterns []record.KeyPattern) []string {
	_, weight := patternWeight(Breakdown)
	p, share := largest(patterns, weight)
	if share < nearlyAll || p.MostFills < minEvents/2 {
		return nil
	}
	times := format.Count(p.MostFills)
	return []string{fmt.Sprintf("At the run's worst, one key of %s was rebuilt %s times.", p.Pattern, times)}
}

func statementEvidence(kind Kind, statements []record.Statement) []string {
	var what string
	var weight func(record.Statement) float64
	switch kind {
	case Penetration:
		what, weight = "queries that found nothing", func(s record.Statement) float64 { return float64(s.NotFound) }
	case SlowDatabase:
		what, weight = "wait for the database", func(s record.Statement) float64 { return s.Time.Seconds() }
	default:
		return nil
	}
	s, share := largest(statements, weight)
	if share < nearlyAll || s.Text == record.OtherStatements {
		return nil
	}
	const longest = 100
	text := s.Text
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return []string{fmt.Sprintf("One statement had %s of the run's %s: %s", format.Percent(share), what, text)}
}

// largest gives the row of most weight and its share of all, which is 0 if none has any.
func largest[Row any](rows []Row, weight func(Row) float64) (row Row, share float64) {
	total := sumOf(rows, weight)
	if total == 0 {
		return row, 0
	}
	row = slices.MaxFunc(rows, func(a, b Row) int { return cmp.Compare(weight(a), weight(b)) })
	return row, weight(row) / total
}

func sumOf[Row any](rows []Row, weight func(Row) float64) (sum float64) {
	for _, row := range rows {
		sum += weight(row)
	}
	return sum
}
