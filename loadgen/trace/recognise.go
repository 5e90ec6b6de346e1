package trace

import (
	"errors"
	"slices"
	"strings"
)

// A layout is how one file's lines are read.
type layout struct {
	format string
	timed  bool
	parse  parser
}

func recognise(source Source, l *lines) (layout, error) {
	logs := []layout{{Monitor, true, monitorParser()}, {Access, true, accessParser()}, {Twitter, true, twitterParser()}}
	keys := layout{Keys, false, parseKey}
	for _, named := range append(logs, keys) {
		if source.Format == named.format {
			return named, nil
		}
	}
	var sample []string
	for _, line := range l.sample {
		if line = strings.TrimSpace(line); line != "" {
			sample = append(sample, line)
		}
	}
	if len(sample) == 0 {
		return keys, nil
	}
	if most(sample, func(line string) bool { return !isText(line) }) {
		return layout{}, errors.New("not UTF-8 text, plain or compressed with gzip or zstd")
	}
	for _, log := range logs {
		if log.reads(sample) && !source.namesColumns() && source.Format != CSV {
			return log, nil
		}
	}
	if most(sample, func(line string) bool { return strings.HasPrefix(line, `{"`) }) && source.Format != CSV {
		return layout{}, errors.New("JSON is not a trace format; extract a key a line, or CSV, with a tool such as jq")
	}
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(source.File), ".gz"), ".zst")
	if source.Format == CSV || source.namesColumns() || strings.HasSuffix(name, ".csv") || strings.HasSuffix(name, ".tsv") ||
		most(sample, func(line string) bool { return strings.ContainsAny(line, separators) }) {
		return csvLayout(source, l)
	}
	if most(sample, func(line string) bool { return strings.Contains(line, " ") }) {
		return layout{}, errors.New("not an access log, MONITOR output or CSV, and most lines have spaces; if each line is one key, set format to keys")
	}
	return keys, nil
}

// reads reports whether a line of the sample is a request in this layout. One is
// enough: read as keys, a damaged log would give wrong numbers with no warning.
func (l layout) reads(sample []string) bool {
	return slices.ContainsFunc(sample, func(line string) bool {
		var r row
		return l.parse([]byte(line), &r) == nil && r.op.name != ""
	})
}

func most(sample []string, is func(string) bool) bool {
	n := 0
	for _, line := range sample {
		if is(line) {
			n++
		}
	}
	return 2*n > len(sample)
}
