package finding

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/chart"
)

// Summary is the name of the page in a study's folder.
const Summary = "summary.md"

// A section is a part of a page. Its members appear in this order.
type section struct {
	title    string
	table    [][]string // headings first
	items    []string
	yaml     string
	appendix bool // left out of the terminal, which saw it as progress
}

func (s Study) closing() []section {
	var sections []section
	if len(s.Notes) > 0 {
		sections = append(sections, section{title: "Notes", items: s.Notes})
	}
	if s.Stopped != "" {
		sections = append(sections, section{title: "Stopped early", items: []string{s.Stopped}})
	}
	return sections
}

func (s Study) footer() string {
	e := s.Environment
	on := fmt.Sprintf("Redis %s, database %s, %s link", e.Redis, e.DB, e.Link)
	if e.Service != "reference" {
		on = e.Service
	}
	return fmt.Sprintf("%s, scale %v; %d cores, %s; took %s", on, e.Scale, e.Cores, e.CPU, format.Seconds(s.Seconds))
}

func writeText(w io.Writer, sections []section) {
	for _, s := range sections {
		if s.appendix {
			continue
		}
		fmt.Fprintf(w, "\n%s\n", format.Plain(s.title))
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, row := range s.table {
			fmt.Fprintln(table, "  "+strings.Join(each(row, format.Plain), "\t"))
		}
		_ = table.Flush() // as with Fprintf, there is nobody left to tell
		for _, item := range s.items {
			fmt.Fprintf(w, "  - %s\n", format.Plain(item))
		}
		if s.yaml != "" {
			fmt.Fprintf(w, "\n%s", s.yaml)
		}
	}
	fmt.Fprintln(w)
}

func markdown(s Study, picture string, sections []section) []byte {
	var md strings.Builder
	for i, part := range sections {
		fmt.Fprintf(&md, "%s %s\n\n", strings.Repeat("#", min(i+1, 2)), format.Markdown(part.title))
		for j, row := range part.table {
			fmt.Fprintf(&md, "| %s |\n", strings.Join(each(row, format.Markdown), " | "))
			if j == 0 {
				md.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
		if len(part.table) > 0 && len(part.items) > 0 {
			md.WriteString("\n")
		}
		for _, item := range part.items {
			fmt.Fprintf(&md, "- %s\n", format.Markdown(item))
		}
		if part.yaml != "" {
			fmt.Fprintf(&md, "\n```yaml\n%s```\n", part.yaml)
		}
		if md.WriteString("\n"); i == 0 {
			fmt.Fprintf(&md, "![The plot](%s)\n\n", picture)
		}
	}
	return []byte(md.String() + format.Markdown(s.footer()) + "\n")
}

// save writes NAME.json, NAME.png and the summary.
func save[T any](dir, name string, found T, s Study, sections []section, plot chart.Figure) error {
	data, err := json.MarshalIndent(found, "", "  ")
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, name+".json"), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, Summary), markdown(s, name+".png", sections), 0o644),
		plot.WritePNG(filepath.Join(dir, name+".png")),
	)
}

func each(texts []string, change func(string) string) []string {
	texts = slices.Clone(texts)
	for i := range texts {
		texts[i] = change(texts[i])
	}
	return texts
}

func show(unit record.Unit, v *float64) string {
	if v == nil {
		return format.NoData
	}
	return format.In(unit, *v)
}
