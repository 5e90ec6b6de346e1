package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/format"
)

const (
	terminalWidth = 100
	gap           = "  "
	narrowestText = 10 // columns that text is wrapped to at worst
)

// Table prints the results in 100 columns, ending with the verdict. It leaves to the
// page whatever says nothing about this result.
func (r Report) Table(w io.Writer, colour bool) {
	v, t := r.view, &terminal{colour: colour}
	t.paragraph("", "", v.Scenario+" · "+v.setting())
	for _, s := range slices.Concat(v.results(), v.findings()) {
		if s.Routine {
			continue
		}
		t.WriteString("\n")
		bullet := ""
		if s.Table != nil {
			t.table(s.Table.without(v.idleColumns(s.Table)))
		} else {
			t.WriteString(t.paint(cell{strings.ToLower(s.Title), muted}) + "\n")
			bullet = "- "
		}
		for _, item := range s.Items {
			t.paragraph(bullet, gap, item)
		}
	}
	t.WriteString("\n")
	t.verdict(v.opening())
	_, _ = io.WriteString(w, t.String()) // the same figures are in the result folder
}

// idleColumns marks the columns that tell a reader nothing: the name of the only
// variant, and a server figure that has no source. The figures of requests stay,
// since it is news when they have no data.
func (v *view) idleColumns(t *table) []bool {
	idle := make([]bool, len(t.Columns))
	for i, c := range t.Columns {
		hasData := slices.ContainsFunc(t.Rows, func(r row) bool { return r.Cells[i].Text != format.NoData })
		onlyVariant := c.Title == "variant" && len(v.runs) == 1 && len(v.variants) == 1
		ofServer := strings.HasPrefix(c.Title, "Redis ") || strings.HasPrefix(c.Title, "DB ")
		idle[i] = onlyVariant || ofServer && !hasData
	}
	return idle
}

// without copies the table, less the marked columns.
func (t *table) without(marked []bool) *table {
	kept := &table{Rows: make([]row, len(t.Rows))}
	for i, c := range t.Columns {
		if marked[i] {
			continue
		}
		kept.Columns = append(kept.Columns, c)
		for n, r := range t.Rows {
			kept.Rows[n].Cells = append(kept.Rows[n].Cells, r.Cells[i])
		}
	}
	return kept
}

type terminal struct {
	strings.Builder
	colour bool
}

func (t *terminal) paint(c cell) string {
	code := map[tone]string{good: "32", warning: "33", bad: "31", muted: "2"}[c.Tone]
	if !t.colour || code == "" || c.Text == "" {
		return c.Text
	}
	return "\x1b[" + code + "m" + c.Text + "\x1b[0m"
}

func (t *terminal) verdict(o opening) {
	for _, variant := range o.Variants {
		bullet := "- "
		if !o.VerdictSaysAll {
			fmt.Fprintf(t, "%s: %s\n", format.Shorten(format.Plain(variant.Name), 40), t.paint(variant.Headline))
			bullet = gap + bullet
		}
		indent := strings.Repeat(" ", len(bullet))
		if variant.Failures != "" {
			t.paragraph(bullet, indent, variant.Failures)
		}
		for _, reason := range variant.Reasons {
			t.paragraph(bullet, indent, reason)
		}
	}
	for _, reason := range o.Reasons {
		t.paragraph("", "", reason)
	}
	fmt.Fprintf(t, "%s: %s\n", t.paint(o.Verdict), o.Meaning)
}

func (t *terminal) paragraph(first, rest, text string) {
	for _, line := range wrap(text, terminalWidth-max(len(first), len(rest))) {
		t.WriteString(first + line + "\n")
		first = rest
	}
}

// wrap breaks text between words, or within one that is too long.
func wrap(text string, width int) (lines []string) {
	for text = format.Plain(text); ; {
		head, rest := format.Cut(text, max(width, 2))
		if space := strings.LastIndexByte(head, ' '); space > 0 && rest != "" && rest[0] != ' ' {
			head, rest = text[:space], text[space:]
		}
		if lines, text = append(lines, head), strings.TrimPrefix(rest, " "); text == "" {
			return lines
		}
	}
}

// widths gives each column its room, and none to those that must give way.
func (t *table) widths() []int {
	widths := make([]int, len(t.Columns))
	for i, c := range t.Columns {
		if c.Below {
			continue
		}
		// The title of a column of figures may take two lines.
		for word := range strings.FieldsSeq(c.Title) {
			widths[i] = max(widths[i], format.Width(word))
		}
		if !c.Numeric {
			widths[i] = format.Width(c.Title)
		}
		for _, r := range t.Rows {
			widths[i] = max(widths[i], format.Width(format.Plain(r.Cells[i].Text)))
		}
	}
	for {
		total, spare, widest := -len(gap), -1, -1
		for i, c := range t.Columns {
			if widths[i] == 0 {
				continue
			}
			total += widths[i] + len(gap)
			if c.Spare > 0 && (spare < 0 || c.Spare > t.Columns[spare].Spare) {
				spare = i
			}
			if !c.Numeric && widths[i] > narrowestText && (widest < 0 || widths[i] > widths[widest]) {
				widest = i
			}
		}
		switch {
		case total <= terminalWidth:
			return widths
		case spare >= 0 && (widest < 0 || widths[widest] <= 30):
			widths[spare] = 0
		case widest >= 0:
			widths[widest]--
		default: // the last figure that is left; the page has them all
			last := len(widths) - 1
			for widths[last] == 0 {
				last--
			}
			widths[last] = 0
		}
	}
}

func (t *terminal) table(tb *table) {
	widths := tb.widths()
	titles := make([]cell, len(tb.Columns))
	for i, c := range tb.Columns {
		titles[i] = cell{c.Title, muted}
	}
	t.row(tb, widths, titles, true)
	for _, r := range tb.Rows {
		t.row(tb, widths, r.Cells, false)
		indent := gap
		if tb.Columns[0].Title == "variant" {
			indent += strings.Repeat(" ", min(widths[0], 20)) + gap
		}
		for i, c := range tb.Columns {
			if c.Below && r.Cells[i].Text != "" {
				t.paragraph(indent, indent, r.Cells[i].Text)
			}
		}
	}
}

func (t *terminal) row(tb *table, widths []int, cells []cell, heading bool) {
	lines, height := make([][]string, len(cells)), 0
	for i, c := range cells {
		if widths[i] > 0 {
			lines[i] = wrap(c.Text, widths[i])
			height = max(height, len(lines[i]))
		}
	}
	for n := range height {
		var parts []string
		for i, c := range cells {
			if widths[i] == 0 {
				continue
			}
			blank := make([]string, height-len(lines[i]))
			if c.Text = slices.Concat(lines[i], blank)[n]; heading {
				c.Text = slices.Concat(blank, lines[i])[n]
			}
			if pad := strings.Repeat(" ", max(widths[i]-format.Width(c.Text), 0)); tb.Columns[i].Numeric {
				parts = append(parts, pad+t.paint(c))
			} else {
				parts = append(parts, t.paint(c)+pad)
			}
		}
		t.WriteString(strings.TrimRight(strings.Join(parts, gap), " ") + "\n")
	}
}
