// Package junit writes the XML that CI systems show as test results.
package junit

import (
	"encoding/xml"
	"slices"
)

// Suites is one file.
type Suites struct {
	XMLName xml.Name `xml:"testsuites"`
	counts
	Suites []suite `xml:"testsuite"`
}

type suite struct {
	counts
	Cases []Case `xml:"testcase"`
}

type counts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

// A Case has passed unless one of its messages is set.
type Case struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Failure *Message `xml:"failure"`
	Error   *Message `xml:"error"`
	Skipped *Message `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

// A Message says why a case did not pass.
type Message struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// New returns an empty file.
func New(name string) *Suites { return &Suites{counts: counts{Name: name}} }

// Add adds a suite that took so many seconds.
func (all *Suites) Add(name string, seconds float64, cases []Case) {
	s := suite{counts{Name: name, Time: seconds}, cases}
	all.Time += seconds
	for i, c := range cases {
		cases[i].Class = name
		for _, n := range []*counts{&s.counts, &all.counts} {
			n.Tests++
			switch {
			case c.Failure != nil:
				n.Failures++
			case c.Error != nil:
				n.Errors++
			case c.Skipped != nil:
				n.Skipped++
			}
		}
	}
	all.Suites = append(all.Suites, s)
}

// XML is the file's text.
func (all *Suites) XML() ([]byte, error) {
	text, err := xml.MarshalIndent(all, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n")), err
}
