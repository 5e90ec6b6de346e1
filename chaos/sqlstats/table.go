package sqlstats

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"
	"unique"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/record"
)

const (
	maxRows   = 1000 // statements that are counted apart
	shownRows = 50   // of those, in a profile
)

// A table adds up queries by their normalised statement.
type table struct {
	rows       map[rowKey]*row
	other      *row
	latency    latencies
	mostAtOnce int64
}

// A rowKey has the kind too, since a text that was cut short does not settle it.
type rowKey struct {
	text unique.Handle[string]
	kind record.StatementKind
}

func keyOf(statement sqltext.Statement) rowKey { return rowKey{statement.Text, statement.Kind} }

type row struct {
	record.Statement
	latency latencies
}

func newTable() *table {
	return &table{
		rows: map[rowKey]*row{}, other: newRow(record.OtherStatements, record.OtherStatement), latency: latencies{},
	}
}

func newRow(text string, kind record.StatementKind) *row {
	return &row{Statement: record.Statement{Text: text, Kind: kind}, latency: latencies{}}
}

// rowFor gives a statement its own row only once it has succeeded. Until then
// it may be no valid SQL, and what was taken for a name may be someone's data.
func (t *table) rowFor(statement sqltext.Statement, outcome Outcome) *row {
	key := keyOf(statement)
	if known := t.rows[key]; known != nil {
		return known
	}
	if !outcome.succeeded() || len(t.rows) == maxRows {
		return t.other
	}
	t.rows[key] = newRow(statement.Text.Value(), statement.Kind)
	return t.rows[key]
}

func (t *table) add(q *Query, outcome Outcome, wait time.Duration) {
	r := t.rowFor(q.Statement, outcome)
	r.Time += wait
	r.MostIdentical = max(r.MostIdentical, q.identical)
	if outcome.succeeded() {
		r.Count++
	} else {
		r.Errors++
	}
	if outcome == NoRow && q.Kind == record.ReadStatement {
		r.NotFound++
	}
	if outcome == Unanswered {
		return
	}
	r.latency.add(wait)
	if q.Kind != record.OtherStatement {
		t.latency.add(wait)
	}
}

func (t *table) profile(protocol string) *record.DatabaseProfile {
	rows := slices.SortedFunc(maps.Values(t.rows), func(a, b *row) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Text, b.Text), cmp.Compare(a.Kind, b.Kind))
	})
	shown := min(len(rows), shownRows)
	other := newRow(t.other.Text, t.other.Kind)
	other.merge(t.other)
	for _, r := range rows[shown:] {
		other.merge(r)
	}
	rows = rows[:shown]
	if other.Count+other.Errors > 0 {
		rows = append(rows, other)
	}

	profile := &record.DatabaseProfile{
		Protocol: protocol, Latency: record.HistogramOf(t.latency), MostAtOnce: t.mostAtOnce,
	}
	for _, r := range rows {
		statement := r.Statement
		statement.Latency = record.HistogramOf(r.latency)
		profile.Statements = append(profile.Statements, statement)
	}
	return profile
}

func (r *row) merge(from *row) {
	r.Count += from.Count
	r.NotFound += from.NotFound
	r.Errors += from.Errors
	r.Time += from.Time
	r.MostIdentical = max(r.MostIdentical, from.MostIdentical)
	for wait, n := range from.latency {
		r.latency[wait] += n
	}
}

// latencies counts waits, rounded to within 1%. A live histogram for each row would take 200 KB.
type latencies map[time.Duration]int64

func (l latencies) add(wait time.Duration) {
	const significantBits = 7
	step := time.Duration(1) << max(bits.Len64(uint64(wait))-significantBits, 0)
	l[wait.Round(step)]++
}
