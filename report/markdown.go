package report

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cachedrill/cachedrill/internal/format"
)

func (v *view) markdown() ([]byte, error) {
	var md bytes.Buffer
	o := v.opening()
	fmt.Fprintf(&md, "# %s: %s\n\n", format.Markdown(o.Scenario), o.Verdict.Text)
	if o.Description != "" {
		fmt.Fprintf(&md, "%s\n\n", format.Markdown(o.Description))
	}
	fmt.Fprintf(&md, "**%s**: %s.\n\n", o.Verdict.Text, o.Meaning)
	for _, reason := range o.Reasons {
		fmt.Fprintf(&md, "- %s\n", format.Markdown(reason))
	}
	for _, variant := range o.Variants {
		fmt.Fprintf(&md, "- %s: **%s**\n", format.Markdown(variant.Name), variant.Headline.Text)
		if variant.Failures != "" {
			fmt.Fprintf(&md, "  - %s\n", format.Markdown(variant.Failures))
		}
		for _, reason := range variant.Reasons {
			fmt.Fprintf(&md, "  - %s\n", format.Markdown(reason))
		}
	}
	for _, s := range slices.Concat(v.results(), v.findings(), v.background()) {
		fmt.Fprintf(&md, "\n## %s\n", format.Markdown(s.Title))
		if s.Table != nil {
			s.Table.markdown(&md)
		}
		if len(s.Items) > 0 {
			md.WriteString("\n")
		}
		for _, item := range s.Items {
			fmt.Fprintf(&md, "- %s\n", format.Markdown(item))
		}
		if s.Caption != "" {
			fmt.Fprintf(&md, "\n%s\n", format.Markdown(s.Caption))
		}
	}
	return md.Bytes(), nil
}

func (t *table) markdown(md *bytes.Buffer) {
	titles, rules := "\n|", "|"
	for _, c := range t.Columns {
		titles += " " + format.Markdown(c.Title) + " |"
		rules += map[bool]string{false: "---|", true: "--:|"}[c.Numeric]
	}
	md.WriteString(titles + "\n" + rules + "\n")
	for _, r := range t.Rows {
		for _, c := range r.Cells {
			if c.Tone == bad {
				fmt.Fprintf(md, "| **%s** ", format.Markdown(c.Text))
			} else {
				fmt.Fprintf(md, "| %s ", format.Markdown(c.Text))
			}
		}
		md.WriteString("|\n")
	}
}
