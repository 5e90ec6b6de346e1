package report

import (
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

// statementWidth keeps a row to a few lines. Its end is kept, since the conditions tell statements apart.
const statementWidth = 160

// statements lists those that the service waited for longest in all.
func (v *view) statements(limit int) section {
	s := section{
		title: "Busiest statements",
		caption: "A ? hides a literal or a parameter. Time is the share of all waiting for the database. " +
			"Identical is the most queries with the same values that were waiting at once.",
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
		for _, st := range firstRows(&s.table, variant, database.Statements, limit, "statements") {
			var notFound document.Span
			if st.Kind == record.ReadStatement {
				notFound = ratioCell(st.NotFound, st.Count)
			}
			s.table.Add(document.Text(variant.Name), literalCell(format.Shorten(st.Text, statementWidth)),
				countCell(st.Count), ratioCell(int64(st.Time), int64(allTime)),
				percentileCell(st.Latency, 50), percentileCell(st.Latency, 99),
				notFound, countCell(st.Errors), countCell(st.MostIdentical))
		}
	}
	return s
}
