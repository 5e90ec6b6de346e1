package format

import (
	"regexp"
	"strings"
)

// markup matches what Markdown could act on: inline syntax, what begins a list,
// and what GitHub turns into a link or an emoji. An underscore within a word, as
// in db_demand, is inert.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~#$@!]|\\b_+|_+\\b|:[a-z/+]|^[-+=]|^\\d+[.)] |www\\.")

// Markdown escapes text so that it stays text.
func Markdown(s string) string {
	return markup.ReplaceAllStringFunc(Plain(s), func(match string) (escaped string) {
		for _, r := range match {
			if strings.ContainsRune("\\`*[]<>|&~#$@!_:-+=.)", r) {
				escaped += `\`
			}
			escaped += string(r)
		}
		return escaped
	})
}
