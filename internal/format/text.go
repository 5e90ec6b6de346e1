package format

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Plain puts a user's text on one line, without the control characters that
// would steer a terminal or break an XML file.
func Plain(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), isSpaceOrControl), " ")
}

func isSpaceOrControl(r rune) bool {
	return r == ' ' ||
		unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control, unicode.Noncharacter_Code_Point)
}

// Width is how many terminal columns s takes. Chinese characters take two.
func Width(s string) (columns int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// Cut splits s after as much as fits so many columns.
func Cut(s string, columns int) (head, rest string) {
	for i, r := range s {
		columns -= Width(string(r))
		if columns < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// Shorten makes s fit so many columns. It gives up the middle, because names
// that are alike tend to differ at the end.
func Shorten(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	head, tail := Cut(s, columns/2)
	_, tail = Cut(tail, Width(tail)-columns)
	for tail != "" && Width(head)+1+Width(tail) > columns {
		tail = string([]rune(tail)[1:])
	}
	return head + "…" + tail
}

// Wrap makes s Plain and breaks it into lines of so many columns: between words, or within a word that is
// too long, such as a key or a path, after one of its separators if it can.
func Wrap(s string, columns int) []string {
	const widestCharacter = 2
	var lines []string
	s = Plain(s)
	for {
		line, rest := Cut(s, max(columns, widestCharacter))
		splitsWord := rest != "" && rest[0] != ' '
		if space := strings.LastIndexByte(line, ' '); splitsWord && space > 0 {
			line, rest = s[:space], s[space:]
		} else if sign := strings.LastIndexAny(line, ":./|"); splitsWord && sign > len(line)/3 {
			line, rest = s[:sign+1], s[sign+1:]
		}
		if space := strings.LastIndexByte(line, ' '); space > 0 && splitsQuantity(line, rest) {
			line, rest = s[:space], s[space:]
		}
		lines = append(lines, line)
		s = strings.TrimPrefix(rest, " ")
		if s == "" {
			return lines
		}
	}
}

var timeUnit = regexp.MustCompile(`^ (ms|s|min|h)\b`)

// splitsQuantity reports whether a line ends in a number whose unit begins the rest, as in "435 ms".
func splitsQuantity(line, rest string) bool {
	return strings.TrimRight(line, "0123456789") != line && timeUnit.MatchString(rest)
}
