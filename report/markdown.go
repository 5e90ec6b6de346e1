package report

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/report/figure"
)

// markup matches what Markdown could act on: inline syntax, what begins a list,
// and what GitHub turns into a link or an emoji. An underscore within a word, as
// in db_demand, is inert.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~#$@!]|\\b_+|_+\\b|:[a-z/+]|^[-+=]|^\\d+[.)] |www\\.")

func escape(s string) string {
	return markup.ReplaceAllStringFunc(figure.Plain(s), func(match string) (escaped string) {
		for _, r := range match {
			if strings.ContainsRune("\\`*[]<>|&~#$@!_:-+=.)", r) {
				escaped += `\`
			}
			escaped += string(r)
		}
		return escaped
	})
}

func (v *view) markdown() ([]byte, error) {
	var md bytes.Buffer
	o := v.opening()
	fmt.Fprintf(&md, "# %s: %s\n\n", escape(o.Scenario), o.Verdict.Text)
	if o.Description != "" {
		fmt.Fprintf(&md, "%s\n\n", escape(o.Description))
	}
	fmt.Fprintf(&md, "**%s**: %s.\n\n", o.Verdict.Text, o.Meaning)
	for _, reason := range o.Reasons {
		fmt.Fprintf(&md, "- %s\n", escape(reason))
	}
	for _, variant := range o.Variants {
		fmt.Fprintf(&md, "- %s: **%s**\n", escape(variant.Name), variant.Headline.Text)
		for _, reason := range variant.Reasons {
			fmt.Fprintf(&md, "  - %s\n", escape(reason))
		}
	}
	for _, s := range slices.Concat(v.results(), v.findings(), v.background()) {
		fmt.Fprintf(&md, "\n## %s\n", escape(s.Title))
		if s.Table != nil {
			s.Table.markdown(&md)
		}
		if len(s.Items) > 0 {
			md.WriteString("\n")
		}
		for _, item := range s.Items {
			fmt.Fprintf(&md, "- %s\n", escape(item))
		}
		if s.Caption != "" {
			fmt.Fprintf(&md, "\n%s\n", escape(s.Caption))
		}
	}
	return md.Bytes(), nil
}

func (t *table) markdown(md *bytes.Buffer) {
	titles, rules := "\n|", "|"
	for _, c := range t.Columns {
		titles += " " + escape(c.Title) + " |"
		rules += map[bool]string{false: "---|", true: "--:|"}[c.Numeric]
	}
	md.WriteString(titles + "\n" + rules + "\n")
	for _, r := range t.Rows {
		for _, c := range r.Cells {
			if c.Tone == bad {
				fmt.Fprintf(md, "| **%s** ", escape(c.Text))
			} else {
				fmt.Fprintf(md, "| %s ", escape(c.Text))
			}
		}
		md.WriteString("|\n")
	}
}
