package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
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
	flagName    = regexp.MustCompile(`^--[a-z-]+$`)
	omittedBody = regexp.MustCompile(`^\(omitted, digest \w{4}\)$`)
	// onOrOff is the value of a switch such as USE_AUTH, which every message may hold by chance.
	onOrOff = regexp.MustCompile(`(?i)^(0|1|true|false|on|off|yes|no|none)$`)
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
	set := FromVariables(texts...)
	_, written := redactScenario(scenario)
	set.Add(slices.DeleteFunc(written, onOrOff.MatchString)...)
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
	header, env := hiddenHeader(path), envPath.FindStringSubmatch(path)
	switch {
	case IsName(header), env != nil && IsName(env[2]):
		return Redacted, []string{text, afterLabel(text)}
	case header != "":
		// It is seldom a secret, and hiding its words in every message would garble them.
		return Redacted, nil
	}
	if at := login.FindStringSubmatchIndex(text); at != nil && loginPath.MatchString(path) {
		password := text[at[2]:at[3]]
		if !IsReference(password) && !strings.HasPrefix(password, "//") {
			return Redact(text[:at[2]] + Redacted + text[at[3]:]), append(Written(text), password)
		}
	}
	return redact(text, IsReference)
}

// hiddenHeader returns the name of the header at a path, unless it is a plain one.
func hiddenHeader(path string) string {
	match := headerPath.FindStringSubmatch(path)
	if match == nil || plainHeader.MatchString(match[3]) {
		return ""
	}
	return match[3]
}

// afterLabel is the X of "Bearer X" and "--pin=X", which a program may print alone.
func afterLabel(text string) string { return text[strings.LastIndexAny(text, " =")+1:] }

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

// Unrecorded lists the values that ForRecord omits or hides whole.
func Unrecorded[T tree[T]](scenario T) (values []string) {
	for path, text := range scenario.Flatten() {
		switch {
		case isArgument(path) && flagName.MatchString(text):
		case hiddenHeader(path) != "", isArgument(path) && strings.HasPrefix(text, "-"):
			values = append(values, text, afterLabel(text))
		case isArgument(path), envPath.MatchString(path), bodyPath.MatchString(path):
			values = append(values, text)
		}
	}
	return values
}
