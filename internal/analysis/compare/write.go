package compare

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cachedrill/cachedrill/internal/format"
)

const legend = "Figures are means of the runs. " +
	"A positive change is worse; for availability and hit ratio it is in the failures or misses."

var headings = []string{"metric", "base", "new", "change", "interval", "tolerance", "result"}

func (r Row) cells() []string {
	return []string{r.name(), r.baseText(), r.newText(), r.change(), r.interval(), r.tolerance(), string(r.Status)}
}

// byVariant groups the rows, which come a variant at a time.
func (r Result) byVariant() (groups [][]Row) {
	for i, row := range r.Rows {
		if i == 0 || row.Variant != r.Rows[i-1].Variant {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}

func pairs(rows []Row) (most int) {
	for _, row := range rows {
		most = max(most, row.Pairs)
	}
	return most
}

// headline is the verdict, owning up to what a pass could not rule out.
func (r Result) headline() string {
	var noisy []string
	for _, row := range r.Rows {
		if row.Status == Noisy {
			noisy = append(noisy, string(row.Metric))
		}
	}
	if r.Verdict == Pass && len(noisy) > 0 {
		slices.Sort(noisy)
		return "pass, though small changes in " + strings.Join(slices.Compact(noisy), ", ") + " were too noisy to judge"
	}
	return string(r.Verdict)
}

// WriteText writes the result for a terminal, ending with the verdict.
func (r Result) WriteText(w io.Writer) error {
	var text strings.Builder
	list := func(prefix string, items []string) {
		for _, item := range items {
			fmt.Fprintf(&text, "%s%s\n", prefix, format.Plain(item))
		}
	}
	list("", []string{fmt.Sprintf("%s: %s against %s", r.Scenario, r.New, r.Base)})
	list("changed: ", r.Changes)
	for _, rows := range r.byVariant() {
		fmt.Fprintf(&text, "\n%s, paired runs: %d\n", format.Plain(rows[0].Variant), pairs(rows))
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, strings.Join(headings, "\t"))
		for _, row := range rows {
			cells := row.cells()
			cells[0] = format.Plain(cells[0])
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		_ = table.Flush() // a Builder cannot fail
	}
	text.WriteString("\n")
	if len(r.Rows) > 0 {
		text.WriteString(strings.Replace(legend, ". ", ".\n", 1) + "\n\n")
	}
	list("note: ", r.Notes)
	list("  - ", r.Reasons)
	text.WriteString(r.headline() + "\n")
	_, err := io.WriteString(w, text.String())
	return err
}

// WriteMarkdown writes the result for a pull request.
func (r Result) WriteMarkdown(w io.Writer) error {
	var md strings.Builder
	list := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(&md, "\n%s:\n\n", title)
		}
		for _, item := range items {
			fmt.Fprintf(&md, "- %s\n", literal(item))
		}
	}
	fmt.Fprintf(&md, "## cachedrill: %s\n\nScenario %s, %s against %s.\n", r.headline(), literal(r.Scenario), literal(r.New), literal(r.Base))
	list("Why", r.Reasons)
	list("What changed", r.Changes)
	for _, rows := range r.byVariant() {
		fmt.Fprintf(&md, "\n### %s, paired runs: %d\n\n| %s |\n|---|--:|--:|--:|--:|--:|---|\n",
			literal(rows[0].Variant), pairs(rows), strings.Join(headings, " | "))
		for _, row := range rows {
			cells := row.cells()
			if row.Stream != "" {
				// Even in a code span, a bar would end the cell.
				cells[0] = strings.ReplaceAll(literal(cells[0]), "|", "¦")
			}
			if row.Status != Within && row.Status != Better {
				cells[len(cells)-1] = "**" + string(row.Status) + "**"
			}
			fmt.Fprintf(&md, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	if len(r.Rows) > 0 {
		md.WriteString("\n" + legend + "\n")
	}
	list("Notes", r.Notes)
	_, err := io.WriteString(w, md.String())
	return err
}

// literal puts what may hold a user's text in a code span, where it can be
// neither markup nor a link nor a mention.
func literal(text string) string {
	return "`" + strings.ReplaceAll(format.Plain(text), "`", "'") + "`"
}

// WriteJSON writes the result for scripts.
func (r Result) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
