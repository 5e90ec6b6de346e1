package report

import (
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/report/document"
)

var checkTones = map[verdict.Status]document.Tone{
	verdict.Met: document.Good, verdict.Missed: document.Bad, verdict.NoData: document.Warning,
}

// expectations lists the checks of each variant's deciding run. An implied one is shown only if it was missed.
func (v *view) expectations() section {
	table := document.NewTable("variant", "result", "expected", "measured")
	table.Columns[0] = v.variantColumn(true)
	for _, variant := range v.variantsThatRan() {
		name := document.Text(v.label(variant.deciding))
		for _, c := range variant.deciding.judged.Checks {
			if !c.Implied || c.Status == verdict.Missed {
				table.Add(name, checkTones[c.Status].Text(string(c.Status)), document.Text(c.Wanted()), document.Text(c.Found))
			}
		}
	}
	return section{title: "Expectations", table: table}
}
