package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// A tree is a scenario as package settings reads it. That package needs this one.
type tree[T any] interface {
	Rewrite(change func(path []string, text string) string, path ...string) T
	Flatten() map[string]string
}

// Omitted stands in a record for a setting that may hold anything.
const Omitted = "(omitted)"

// The settings of a scenario that may hold a secret, by their dotted paths.
var (
	commandPath = regexp.MustCompile(`(^|\.)(target\.(command|reset|stop)|faults\.\d+\.(run|undo))(\.0|(\.\d+))?$`)
	envPath     = regexp.MustCompile(`(^|\.)target\.env\.(.+)$`)
	bodyPath    = regexp.MustCompile(`(^|\.)(target|request)\.body$`)
	headerPath  = regexp.MustCompile(`(^|\.)(target|request)\.headers\.(.+)$`)
	loginPath   = regexp.MustCompile(`(^|\.)target\.metrics\.(redis|database)$`)
)

var (
	plainHeader = regexp.MustCompile(`(?i)^(accept(-\w+)?|content-(type|encoding|language)|host|user-agent|cache-control)$`)
	// login is an address that cachedrill logs in with, whose password may hold any character.
	login       = regexp.MustCompile(`(?s)^(?:\w+://)?[^:/]*:(.+)@`)
	omittedBody = regexp.MustCompile(`^\(omitted, digest \w{4}\)$`)
)

// RedactScenario hides the secrets that a scenario spells out in the usual
// forms. It gives the copy that is saved with a result, to be run again.
func RedactScenario[T tree[T]](scenario T) T {
	redacted, _ := redactScenario(scenario)
	return redacted
}

// InScenario returns a scenario's secrets: the values of its variables, and what
// RedactScenario hides.
func InScenario[T tree[T]](scenario T) *Set {
	var texts []string
	for _, text := range scenario.Flatten() {
		texts = append(texts, text)
	}
	set := In(texts...)
	_, written := redactScenario(scenario)
	set.Add(written...)
	return set
}

func redactScenario[T tree[T]](scenario T) (redacted T, written []string) {
	var command commandLine
	redacted = scenario.Rewrite(func(steps []string, text string) string {
		path := strings.Join(steps, ".")
		kept, found := redactSetting(path, text)
		if commandPath.MatchString(path) {
			if !isArgument(path) {
				command = commandLine{}
			}
			kept, found = command.redactNext(text)
		}
		written = append(written, found...)
		return kept
	})
	return redacted, written
}

// redactSetting hides a header unless it is known to be harmless. Elsewhere a
// secret goes by its name or its form.
func redactSetting(path, text string) (kept string, written []string) {
	if IsReference(text) || text == "" || path == "description" {
		return text, nil
	}
	header, env := headerPath.FindStringSubmatch(path), envPath.FindStringSubmatch(path)
	if header != nil && !plainHeader.MatchString(header[3]) || env != nil && IsName(env[2]) {
		afterScheme := text[strings.LastIndexAny(text, " =")+1:] // as in Bearer X and session=X
		return Redacted, []string{text, afterScheme}
	}
	if at := login.FindStringSubmatchIndex(text); at != nil && loginPath.MatchString(path) {
		password := text[at[2]:at[3]]
		if !IsReference(password) && !strings.HasPrefix(password, "//") {
			return Redact(text[:at[2]] + Redacted + text[at[3]:]), append(Written(text), password)
		}
	}
	return Redact(text), Written(text)
}

// A commandLine is the words of a command so far. They tell what the next means.
type commandLine struct {
	previous string
	mysql    bool // a MySQL client has been named, for which -pX is a password
}

var mysqlProgram = regexp.MustCompile(`^(\S*/)?(mysql|mariadb)[\w-]*$`)

func (c *commandLine) redactNext(word string) (kept string, written []string) {
	afterFlag := isFlag(c.previous)
	c.previous, c.mysql = word, c.mysql || mysqlProgram.MatchString(word)
	password, attached := strings.CutPrefix(word, "-p")
	switch {
	case IsReference(word):
		return word, nil
	case afterFlag:
		return Redacted, []string{word}
	case c.mysql && attached && password != "" && !IsReference(password):
		return "-p" + Redacted, []string{password}
	}
	return Redact(word), Written(word)
}

// isArgument reports whether the path is of a command's word other than its program.
func isArgument(path string) bool {
	match := commandPath.FindStringSubmatch(path)
	return match != nil && match[6] != ""
}

// OmitFromScenario applies ForRecord to a scenario, or to the part of one that
// stands at path.
func OmitFromScenario[T tree[T]](scenario T, path ...string) T {
	return scenario.Rewrite(func(steps []string, text string) string {
		return ForRecord(strings.Join(steps, "."), text)
	}, path...)
}

// ForRecord is what a record keeps of the setting at a dotted path. Guessing at
// secrets will always miss some, so it keeps no argument, environment value or body.
func ForRecord(path, text string) string {
	switch {
	case isArgument(path), envPath.MatchString(path):
		return Omitted
	case bodyPath.MatchString(path) && !omittedBody.MatchString(text):
		// Two bytes tell one body from another, and too little to guess a body by.
		digest := sha256.Sum256([]byte(Redact(text)))
		return fmt.Sprintf("(omitted, digest %x)", digest[:2])
	}
	kept, _ := redactSetting(path, text)
	return kept
}

// Unrecorded lists the values that ForRecord omits.
func Unrecorded[T tree[T]](scenario T) (values []string) {
	for path, text := range scenario.Flatten() {
		if isArgument(path) || envPath.MatchString(path) || bodyPath.MatchString(path) {
			values = append(values, text)
		}
	}
	return values
}
