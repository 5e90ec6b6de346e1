package keystats

import (
	"slices"
	"unicode/utf8"
)

// A class is a set of kinds of byte.
type class uint8

const (
	hexLetter class = 1 << iota
	otherLetter
	digit
	joiner
	separator
	fieldEnd
	foreign // anything else

	letter = hexLetter | otherLetter
)

var classes = func() (table [256]class) {
	for i := range table {
		table[i] = foreign
	}
	for c, members := range map[class]string{
		hexLetter:            "abcdefABCDEF",
		otherLetter:          "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ",
		digit:                "0123456789",
		joiner:               "-_ +",
		separator:            `{}!#./=,&?[]()\`,
		separator | fieldEnd: ":|",
	} {
		for _, member := range []byte(members) {
			table[member] = c
		}
	}
	return table
}()

func isLetters(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return classes[b]&letter == 0 })
}

func isBinary(text []byte) bool {
	return !utf8.Valid(text) || slices.ContainsFunc(text, func(b byte) bool { return b < ' ' })
}
