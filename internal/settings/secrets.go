package settings

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/units"
)

// An error never quotes free text such as a header, an argument or a URL, since
// any may be a secret. It does quote keys, but a syntax mistake can turn such
// text into a key: a missing colon, or a comma inside braces. The functions here
// keep those keys out too.

var (
	errBareText = errors.New("has text with no value; write NAME: VALUE, and quote a value that holds a comma")
	errNotAName = errors.New("has a name with a space, colon or = in it; write NAME: VALUE")

	plainName = regexp.MustCompile(`^[\pL\pN_.-]*`)
)

// safeKey cuts a key at the first character that no setting's name has, so that it can be shown.
func safeKey(key string) string {
	name := plainName.FindString(key)
	if name != key {
		return name + "…"
	}
	return key
}

// holdsFreeText reports whether text that may be a secret is written at or below a path.
func holdsFreeText(path []string) bool {
	return slices.ContainsFunc(path, func(step string) bool {
		return slices.Contains([]string{"target", "request", "faults", "proxies"}, step)
	})
}

// unknownKeyError refuses a key of the mapping at path.
func unknownKeyError(key string, value *Tree, valid, path []string) error {
	if value.kind == emptyNode && holdsFreeText(path) {
		return errBareText
	}
	return units.Unknown("key", safeKey(key), valid)
}

// checkEntry refuses an entry of the map at path that is really a piece of a value.
// It leaves other mistakes to the decoder, whose errors quote the key.
func checkEntry(key string, value *Tree, path []string) error {
	switch {
	case !holdsFreeText(path):
		return nil
	case value.kind == emptyNode:
		return errBareText
	case strings.ContainsAny(key, " :="):
		return errNotAName
	}
	return nil
}

// checkOtherKey refuses a key for a ",rest" field unless it is a plain name, since later messages show it.
func checkOtherKey(key string, value *Tree, path []string) error {
	if err := checkEntry(key, value, path); err != nil {
		return err
	}
	if key == "" || safeKey(key) != key || strings.Contains(key, ".") {
		return errors.New("takes names of letters, digits, - and _")
	}
	return nil
}

// withoutSecret replaces an error that would quote text, if that looks like a
// URL, a login or an assignment. No number or choice is written with such signs.
func withoutSecret(err error, text string) error {
	if strings.ContainsAny(text, "@=") || strings.Contains(text, "://") {
		return errors.New("is not a value that this setting takes; it is not shown, since it may hold a secret")
	}
	return err
}
