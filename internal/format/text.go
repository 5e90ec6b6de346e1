package format

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Plain puts a user's text on one line, without the control characters that
// would steer a terminal or break an XML file.
func Plain(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), func(r rune) bool {
		return r == ' ' || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control, unicode.Noncharacter_Code_Point)
	}), " ")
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
		if columns -= Width(string(r)); columns < 0 {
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
	for _, tail = Cut(tail, Width(tail)-columns); tail != "" && Width(head)+1+Width(tail) > columns; {
		tail = string([]rune(tail)[1:])
	}
	return head + "…" + tail
}
