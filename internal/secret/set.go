package secret

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// redactedText stands in place of a secret that has no name.
const redactedText = "REDACTED"

// fragmentLength is the shortest piece of a long secret that is recognised. A
// program may cut or wrap what it prints, so looking for whole values is not enough.
const fragmentLength = 8

// minEmbeddedLength is the length under which a value is hidden only where it stands as
// a word. Within other words, it would be found by chance all the time.
const minEmbeddedLength = 4

// A Set holds secret values, in order to hide them. The zero value is empty.
// Once it is filled, it is safe for concurrent use.
type Set struct {
	// fragments maps each piece of text to hide to what is shown in its place.
	// A long secret is here as every run of fragmentLength bytes in it.
	fragments    map[string]string
	placeholders []string // all that is shown in place of a secret
}

// FromVariables returns the values of the variables that the texts refer to. Each is hidden
// as its ${NAME}.
func FromVariables(texts ...string) *Set {
	s := &Set{}
	for _, name := range Names(texts...) {
		s.add(os.Getenv(name), "${"+name+"}")
	}
	return s
}

// Add adds values that have no name.
func (s *Set) Add(values ...string) {
	for _, value := range values {
		s.add(value, redactedText)
	}
}

func (s *Set) add(value, placeholder string) {
	if s.fragments == nil {
		s.fragments = map[string]string{}
	}
	if !slices.Contains(s.placeholders, placeholder) {
		s.placeholders = append(s.placeholders, placeholder)
	}
	for _, part := range parts(value) {
		for _, encoded := range encodings(part) {
			size := min(len(encoded), fragmentLength)
			for i := 0; i+size <= len(encoded); i++ {
				if fragment := encoded[i : i+size]; s.fragments[fragment] == "" {
					s.fragments[fragment] = placeholder
				}
			}
		}
	}
}

// parts are the value, and the pieces of it that a program may print alone:
// each line, and any password in it.
func parts(value string) []string {
	_, passwords := redact(value, isReference)
	all := slices.Concat([]string{value}, strings.Split(value, "\n"), passwords)
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return slices.DeleteFunc(all, func(part string) bool { return part == "" })
}

// encodings are the usual ways in which a program encodes a value.
func encodings(value string) []string {
	quoted := strconv.Quote(value)
	inJSON, _ := json.Marshal(value) // a string always encodes
	all := []string{
		value, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		all = append(all, decoded)
	}
	if len(value) < fragmentLength {
		return all // the encodings below would be short enough to match by chance
	}
	all = append(all, hex.EncodeToString([]byte(value)))
	// Base64 spells a value in three ways, by how much text comes before it.
	for skip := range 3 {
		all = append(all, base64.RawStdEncoding.EncodeToString([]byte(value[skip:])))
	}
	return all
}

// Hide takes the secrets out of what a program or a library said. Call it before
// the text is cut or quoted. A nil Set hides only what Redact does.
func (s *Set) Hide(text string) string {
	if s == nil || len(s.fragments) == 0 {
		return Redact(text)
	}
	var out strings.Builder
	hiddenUntil := -1 // fragments that touch or overlap are shown as one
	for i := 0; i < len(text); i++ {
		// Text may be hidden twice on its way out, and the placeholders must survive that.
		if placeholder := s.placeholderAt(text[i:]); placeholder != "" && i >= hiddenUntil {
			out.WriteString(placeholder)
			i += len(placeholder) - 1
			continue
		}
		if size, placeholder := s.fragmentAt(text, i); size > 0 {
			if i > hiddenUntil {
				out.WriteString(placeholder)
			}
			hiddenUntil = max(hiddenUntil, i+size)
		}
		if i >= hiddenUntil {
			out.WriteByte(text[i])
		}
	}
	return Redact(strings.ToValidUTF8(out.String(), ""))
}

// placeholderAt returns the placeholder that text starts with, if any.
func (s *Set) placeholderAt(text string) string {
	for _, placeholder := range s.placeholders {
		if strings.HasPrefix(text, placeholder) {
			return placeholder
		}
	}
	return ""
}

// fragmentAt finds the longest fragment that begins at text[i].
func (s *Set) fragmentAt(text string, i int) (size int, placeholder string) {
	for size := min(len(text)-i, fragmentLength); size > 0; size-- {
		placeholder, found := s.fragments[text[i:i+size]]
		if found && (size >= minEmbeddedLength || isWholeWord(text, i, i+size)) {
			return size, placeholder
		}
	}
	return 0, ""
}

// isWholeWord reports whether text[from:until] has no ASCII letter or digit on either side.
func isWholeWord(text string, from, until int) bool {
	isAlphanumeric := func(i int) bool {
		return i >= 0 && i < len(text) && text[i] < utf8.RuneSelf && unicode.In(rune(text[i]), unicode.Letter, unicode.Digit)
	}
	return !isAlphanumeric(from-1) && !isAlphanumeric(until)
}

// HideError is Hide for an error. What err wraps is still there for errors.Is.
func (s *Set) HideError(err error) error {
	if err == nil {
		return nil
	}
	return hiddenError{s.Hide(err.Error()), err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.cause }
