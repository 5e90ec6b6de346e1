package scrape

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/record"
)

// A page is what one scrape says of the counters that were asked for.
type page struct {
	started  float64 // process_start_time_seconds, or 0 if the page has not exactly one
	families map[record.Metric]*family
	// closesConnection says that the server announced it would close the connection.
	closesConnection bool
}

// A family is what a page says of one selector.
type family struct {
	series    map[string]float64 // those that match, by their labels
	nameSeen  bool               // the name is on the page, if only in a comment or with other labels
	malformed bool               // a line that may match could not be read
}

const startTime = "process_start_time_seconds"

// sampleLine splits a line into its series and its value. What follows the value
// is a timestamp or an OpenMetrics exemplar.
var sampleLine = regexp.MustCompile(`^([^\s{]*\s*\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\}|[^\s{]+\s)\s*(\S+)`)

// A parser reads the Prometheus text format and OpenMetrics. It looks only at
// the lines that bear a name it was asked for, so a flaw elsewhere costs nothing,
// and neither does the size of the page.
type parser struct {
	selectors map[record.Metric]Selector
	parsed    map[string]Selector // the series that have been parsed, by their text
}

func (p *parser) parse(text []byte) (page, error) {
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return page{}, errors.New("the answer is markup, not metrics")
	}
	result := page{families: map[record.Metric]*family{}}
	for metric, selector := range p.selectors {
		result.families[metric] = p.family(text, selector)
	}
	starts := p.family(text, Selector{name: startTime}).series
	if len(starts) == 1 {
		for _, started := range starts {
			result.started = started
		}
	}
	return result, nil
}

func (p *parser) family(text []byte, selector Selector) *family {
	f := &family{series: map[string]float64{}}
	name := selector.name
	// OpenMetrics declares sql_total as sql, and both formats so declare a histogram's count.
	base := strings.TrimSuffix(strings.TrimSuffix(name, "_total"), "_count")
	for _, line := range linesWith(text, base) {
		words := strings.Fields(line)
		if strings.HasPrefix(line, "#") {
			if len(words) < 4 || words[1] != "TYPE" {
				continue
			}
			declared, kind := strings.Trim(words[2], `"`), words[3]
			f.nameSeen = f.nameSeen || declared == name || declared == base
			if declared == name && (kind == "histogram" || kind == "summary") {
				name += "_count"
			}
			continue
		}
		if seriesName(line) == name {
			f.nameSeen = true
			p.addSample(f, line, selector)
		}
	}
	return f
}

func (p *parser) addSample(f *family, line string, selector Selector) {
	parts := sampleLine.FindStringSubmatch(line)
	if parts == nil {
		f.malformed = true
		return
	}
	series, err := p.series(strings.TrimSpace(parts[1]))
	if err != nil {
		f.malformed = true
		return
	}
	if !selector.matches(series.labels) {
		return
	}
	value, err := strconv.ParseFloat(parts[2], 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
		f.malformed = true
		return
	}
	f.series[fmt.Sprintf("%q", series.labels)] += value // in the order of the labels' names
}

func (p *parser) series(text string) (Selector, error) {
	if series, ok := p.parsed[text]; ok {
		return series, nil
	}
	series, err := ParseSelector(text)
	if err == nil {
		p.parsed[strings.Clone(text)] = series
	}
	return series, err
}

// seriesName is the name on a sample's line. One that is not an identifier is
// written inside the braces: {"sql.queries",op="select"}.
func seriesName(line string) string {
	if quoted, ok := strings.CutPrefix(line, `{"`); ok {
		name, _, _ := strings.Cut(quoted, `"`)
		return name
	}
	return line[:strings.IndexAny(line+" ", "{ \t")]
}

// linesWith returns the lines that contain a word, without the space around them.
func linesWith(text []byte, word string) (lines []string) {
	needle := []byte(word)
	for line := range bytes.Lines(text) {
		if bytes.Contains(line, needle) {
			lines = append(lines, string(bytes.TrimSpace(line)))
		}
	}
	return lines
}

// otherProcess reports whether two pages give different start times. Some clients
// work theirs out from the machine's boot time, which wavers by a whole second.
func (p page) otherProcess(before page) bool {
	if p.started == 0 || before.started == 0 {
		return false
	}
	const precision = 1e-4
	apart := math.Abs(p.started - before.started)
	return apart > precision && math.Abs(apart-1) > precision
}

// sameProcess reports whether two pages are known to come from one process.
func (p page) sameProcess(before page) bool {
	return p.started != 0 && before.started != 0 && !p.otherProcess(before)
}

// wentBack reports whether any series is lower than it was, or is gone.
func (p page) wentBack(before page) bool {
	for metric, f := range p.families {
		if f.malformed {
			continue
		}
		for labels, was := range before.families[metric].series {
			if f.series[labels] < was {
				return true
			}
		}
	}
	return false
}
