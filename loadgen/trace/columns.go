package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The headings that are understood without being named, as normalize writes them.
var (
	keyNames  = []string{"key", "cachekey"}
	timeNames = []string{
		"time", "timestamp", "ts", "datetime",
		"times", "timems", "timeus", "timens", "timestampms", "timestampus", "timestampns",
	}
	opNames = []string{"op", "operation", "method", "command", "cmd"}
	// idNames mark a row as a header. None is taken as the key, since it could stand beside the real one.
	idNames = []string{"id", "sku", "url", "uri", "path", "productid"}

	usualNames = slices.Concat(keyNames, timeNames, opNames, idNames)
)

// normalize drops what differs between spellings of a heading: case, spaces and punctuation.
func normalize(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}

// findHeadings returns the indexes of the headings that have one of the names.
func findHeadings(header []string, names ...string) (found []int) {
	for i, heading := range header {
		if slices.ContainsFunc(names, func(name string) bool { return normalize(name) == normalize(heading) }) {
			found = append(found, i)
		}
	}
	return found
}

// isName reports whether a setting gives a column by name, not by number.
func isName(column string) bool {
	_, err := strconv.Atoi(column)
	return column != "" && err != nil
}

// column finds the column that a setting asks for, or else the one with a usual
// name. It returns -1 for none.
func (t table) column(setting, asked string, usual []string) (int, error) {
	if n, err := strconv.Atoi(asked); err == nil {
		if n < 1 || n > t.width {
			return 0, fmt.Errorf("%s is %d, but the columns are numbered 1 to %d", setting, n, t.width)
		}
		return n - 1, nil
	}
	if asked != "" {
		usual = []string{asked}
	}
	found := findHeadings(t.header, usual...)
	exactMatches := count(t.header, func(heading string) bool { return heading == asked })
	switch {
	case asked != "" && exactMatches == 1: // it wins over headings that differ only in case or punctuation
		return slices.Index(t.header, asked), nil
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("%s could be column %d or %d; set it to a number", setting, found[0]+1, found[1]+1)
	case asked != "":
		return 0, fmt.Errorf("%s %q is not there: %s", setting, asked, t.describe())
	}
	return -1, nil
}

func (t table) describe() string {
	if t.header == nil {
		return fmt.Sprintf("the file has %d columns and no header, so use a number from 1", t.width)
	}
	return fmt.Sprintf("the columns are %.40q", t.header[:min(len(t.header), 30)])
}

// unitOf returns the unit that is set, or that a heading such as time_ms gives; else 0.
func unitOf(setting, heading string) time.Duration {
	words := strings.FieldsFunc(strings.ToLower(heading), func(c rune) bool { return !unicode.IsLetter(c) })
	if unit, ok := timeUnits[setting]; ok || len(words) == 0 {
		return unit
	}
	return timeUnits[words[len(words)-1]]
}
