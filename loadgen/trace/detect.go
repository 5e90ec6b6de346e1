package trace

import (
	"errors"
	"slices"
	"strings"
)

var (
	errBinary = errors.New("not UTF-8 text, plain or compressed with gzip or zstd")
	errJSON   = errors.New("JSON is not a trace format; extract a key a line, or CSV, with a tool such as jq")
	errSpaces = errors.New("not an access log, MONITOR output or CSV, and most lines have spaces; " +
		"if each line is one key, set format to keys")
)

// A layout is how one file's lines are read.
type layout struct {
	format string
	timed  bool
	parse  parser
}

// detectFormat gives the layout that the source names, or else the one that the first lines have.
func detectFormat(source Source, lines *lineReader) (layout, error) {
	logs := []layout{{Monitor, true, monitorParser()}, {Access, true, accessParser()}, {Twitter, true, twitterParser()}}
	keys := layout{Keys, false, parseKey}
	for _, named := range append(logs, keys) {
		if source.Format == named.format {
			return named, nil
		}
	}
	var sample []string
	for _, line := range lines.sample {
		if isFilled(line) {
			sample = append(sample, strings.TrimSpace(line))
		}
	}
	if len(sample) == 0 {
		return keys, nil
	}
	if majority(sample, func(line string) bool { return !isText(line) }) {
		return layout{}, errBinary
	}
	if source.Format == CSV {
		return csvLayout(source, lines)
	}
	for _, log := range logs {
		if log.readsAny(sample) && !source.hasCSVSettings() {
			return log, nil
		}
	}
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(source.File), ".gz"), ".zst")
	namedAsCSV := strings.HasSuffix(name, ".csv") || strings.HasSuffix(name, ".tsv")
	hasSeparator := func(line string) bool { return strings.ContainsAny(line, ",;\t") }
	switch {
	case majority(sample, func(line string) bool { return strings.HasPrefix(line, `{"`) }):
		return layout{}, errJSON
	case source.hasCSVSettings(), namedAsCSV, majority(sample, hasSeparator):
		return csvLayout(source, lines)
	case majority(sample, func(line string) bool { return strings.Contains(line, " ") }):
		return layout{}, errSpaces
	}
	return keys, nil
}

// readsAny reports whether a line of the sample is a request in this layout. One is
// enough: read as keys, a damaged log would give wrong numbers with no warning.
func (l layout) readsAny(sample []string) bool {
	return slices.ContainsFunc(sample, func(line string) bool {
		var r row
		return l.parse([]byte(line), &r) == nil && r.op.name != ""
	})
}

// majority reports whether more than half of the texts pass a test.
func majority(texts []string, test func(string) bool) bool { return 2*count(texts, test) > len(texts) }

func count(texts []string, test func(string) bool) (n int) {
	for _, text := range texts {
		if test(text) {
			n++
		}
	}
	return n
}

func isFilled(text string) bool { return strings.TrimSpace(text) != "" }
