package report

import (
	"regexp"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

const statementLegend = "Time is the share of all waiting for the database. No row is the share that found nothing. " +
	"Identical is the most queries with the same values that were waiting at once."

// statements lists the reads and writes that the service waited for longest in all.
func (v *view) statements(limit int) section {
	s := section{
		title:   "Busiest statements",
		caption: "A ? hides a literal or a parameter. " + statementLegend,
	}
	s.table.Columns = []document.Column{
		v.variantColumn(true),
		{Title: "statement"},
		{Title: "count", Numeric: true},
		{Title: "time", Numeric: true},
		{Title: "p50", Numeric: true},
		{Title: "p99", Numeric: true, DropOrder: 2},
		{Title: "no row", Numeric: true},
		{Title: "errors", Numeric: true, DropOrder: 1},
		{Title: "identical", Numeric: true},
	}
	for _, variant := range v.variantsThatRan() {
		database := variant.deciding.Wire.Database
		if database == nil {
			continue
		}
		var allTime time.Duration
		for _, statement := range database.Statements {
			allTime += statement.Time
		}
		shown := slices.DeleteFunc(slices.Clone(database.Statements), func(st record.Statement) bool {
			return st.Kind == record.OtherStatement && st.Time < allTime/10 // BEGIN and the like, unless they are slow
		})
		shown = shown[:min(limit, len(shown))]
		v.noteRowsLeftOut(&s.table, variant, len(shown), len(database.Statements), "statements")
		for _, st := range shown {
			var notFound document.Span
			if st.Kind == record.ReadStatement {
				notFound = ratioCell(st.NotFound, st.Count)
			}
			s.table.Add(document.Text(variant.Name), literalCell(abridge(st.Text)),
				countCell(st.Count), ratioCell(int64(st.Time), int64(allTime)),
				percentileCell(st.Latency, 50), percentileCell(st.Latency, 99),
				notFound, countCell(st.Errors), countCell(st.MostIdentical))
		}
	}
	return s
}

// columnList matches a SELECT up to its first FROM.
var columnList = regexp.MustCompile(`(?i)^(SELECT) .{20,}? (FROM )`)

// abridge keeps a statement to a few lines. The columns go first, since tables and conditions tell statements apart.
func abridge(statement string) string {
	const width = 120
	if format.Width(statement) > width/2 {
		statement = columnList.ReplaceAllString(statement, "$1 … $2")
	}
	return format.Shorten(statement, width)
}
