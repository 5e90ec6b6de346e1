package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The headings that are understood without being named, as fold writes them.
var (
	keyNames  = []string{"key", "cachekey"}
	timeNames = []string{"time", "timestamp", "ts", "datetime", "times", "timems", "timeus", "timens", "timestampms", "timestampus", "timestampns"}
	opNames   = []string{"op", "operation", "method", "command", "cmd"}
	// idNames mark a row as a header, but could each stand beside the real key.
	idNames = []string{"id", "sku", "url", "uri", "path", "productid"}
)

// fold drops what differs between spellings of a heading: case, spaces and punctuation.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}

// named returns the indexes of the headings that have one of the names.
func named(header []string, names ...string) (found []int) {
	for i, heading := range header {
		if slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(heading) }) {
			found = append(found, i)
		}
	}
	return found
}

func isName(column string) bool {
	_, err := strconv.Atoi(column)
	return column != "" && err != nil
}

// column finds the column that a setting asks for, or else the one with a usual
// name. It returns -1 for none.
func (t table) column(header []string, setting, asked string, usual []string) (int, error) {
	if n, err := strconv.Atoi(asked); err == nil {
		if n < 1 || n > t.width {
			return 0, fmt.Errorf("%s is %d, but the columns are numbered 1 to %d", setting, n, t.width)
		}
		return n - 1, nil
	}
	if asked != "" {
		usual = []string{asked}
	}
	found := named(header, usual...)
	if exact := slices.Index(header, asked); len(found) > 1 && exact >= 0 && asked != "" && !slices.Contains(header[exact+1:], asked) {
		return exact, nil
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("%s could be column %d or %d; set it to a number", setting, found[0]+1, found[1]+1)
	case asked != "":
		return 0, fmt.Errorf("%s %q is not there: %s", setting, asked, t.describe(header))
	}
	return -1, nil
}

func (t table) describe(header []string) string {
	if header == nil {
		return fmt.Sprintf("the file has %d columns and no header, so use a number from 1", t.width)
	}
	return fmt.Sprintf("the columns are %.40q", header[:min(len(header), 30)])
}

// unitOf returns the unit that is set, or that a heading such as time_ms gives; else 0.
func unitOf(setting, heading string) time.Duration {
	words := strings.FieldsFunc(strings.ToLower(heading), func(c rune) bool { return !unicode.IsLetter(c) })
	if unit, ok := timeUnits[setting]; ok || len(words) == 0 {
		return unit
	}
	return timeUnits[words[len(words)-1]]
}
