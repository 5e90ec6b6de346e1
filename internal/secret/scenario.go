package secret

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/settings"
)

// Omitted stands in a record for a setting that may hold anything.
const Omitted = "(omitted)"

// The settings of a scenario that may hold a secret, by their dotted paths.
var (
	commandPath = regexp.MustCompile(
		`(^|\.)(target\.(command|reset|stop)|faults\.\d+\.(run|undo))(\.0|(?P<argument>\.\d+))?$`)
	envPath    = regexp.MustCompile(`(^|\.)target\.env\.(.+)$`)
	bodyPath   = regexp.MustCompile(`(^|\.)(target|request)\.body$`)
	headerPath = regexp.MustCompile(`(^|\.)(target|request)\.headers\.(.+)$`)
	loginPath  = regexp.MustCompile(`(^|\.)(target\.metrics\.(redis|database)|proxies\.[^.]+\.upstream)$`)
)

var (
	plainHeader = regexp.MustCompile(
		`(?i)^(accept(-\w+)?|content-(type|encoding|language)|host|user-agent|cache-control)$`)
	// login is an address that cachedrill logs in with, whose password may hold any character.
	login       = regexp.MustCompile(`(?s)^(?:\w+://)?[^:/]*:(.+)@`)
	flagName    = regexp.MustCompile(`^--[a-z-]+$`)
	omittedBody = regexp.MustCompile(`^\(omitted, digest \w{4}\)$`)
	// onOrOff is the value of a switch such as USE_AUTH, which every message may hold by chance.
	onOrOff = regexp.MustCompile(`(?i)^(0|1|true|false|on|off|yes|no|none)$`)
)

// RedactScenario hides the secrets that a scenario spells out in the usual
// forms. It gives the copy that is saved with a result, to be run again.
func RedactScenario(scenario *settings.Tree) *settings.Tree {
	redacted, _ := redactScenario(scenario)
	return redacted
}

// InScenario returns a scenario's secrets: the values of its variables, and what
// RedactScenario hides.
func InScenario(scenario *settings.Tree) *Set {
	set := FromVariables(slices.Collect(maps.Values(scenario.Flatten()))...)
	_, found := redactScenario(scenario)
	set.Add(slices.DeleteFunc(found, onOrOff.MatchString)...)
	return set
}

func redactScenario(scenario *settings.Tree) (redacted *settings.Tree, secrets []string) {
	var command commandLine // Rewrite visits a command's words in order
	redacted = scenario.Rewrite(func(steps []string, text string) string {
		var found []string
		if path := strings.Join(steps, "."); commandPath.MatchString(path) {
			if !isArgument(path) {
				command = commandLine{}
			}
			text, found = command.redactNext(text)
		} else {
			text, found = redactSetting(path, text)
		}
		secrets = append(secrets, found...)
		return text
	})
	return redacted, secrets
}

// redactSetting hides a header unless it is known to be harmless. Elsewhere a
// secret goes by its name or its form.
func redactSetting(path, text string) (redacted string, found []string) {
	if isReference(text) || text == "" || path == "description" {
		return text, nil
	}
	header, env := sensitiveHeader(path), envPath.FindStringSubmatch(path)
	switch {
	case isSecretName(header), env != nil && isSecretName(env[2]):
		return redactedText, []string{text, afterLabel(text)}
	case header != "":
		// It is seldom a secret, and hiding its words in every message would garble them.
		return redactedText, nil
	}
	if at := login.FindStringSubmatchIndex(text); at != nil && loginPath.MatchString(path) {
		password := text[at[2]:at[3]]
		if !isReference(password) && !strings.HasPrefix(password, "//") {
			_, found = redact(text, isReference)
			return Redact(text[:at[2]] + redactedText + text[at[3]:]), append(found, password)
		}
	}
	return redact(text, isReference)
}

// sensitiveHeader returns the name of the header at a path, unless it is a plain one.
func sensitiveHeader(path string) string {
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
	return match != nil && match[commandPath.SubexpIndex("argument")] != ""
}

// OmitFromScenario applies ForRecord to a scenario, or to the part of one that
// stands at path.
func OmitFromScenario(scenario *settings.Tree, path ...string) *settings.Tree {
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
	redacted, _ := redactSetting(path, text)
	return redacted
}

// Unrecorded lists the values that ForRecord omits or hides whole.
func Unrecorded(scenario *settings.Tree) (values []string) {
	for path, text := range scenario.Flatten() {
		switch {
		case isArgument(path) && flagName.MatchString(text): // a flag's name alone is harmless
		case sensitiveHeader(path) != "", isArgument(path) && strings.HasPrefix(text, "-"):
			values = append(values, text, afterLabel(text))
		case isArgument(path), envPath.MatchString(path), bodyPath.MatchString(path):
			values = append(values, text)
		}
	}
	return values
}
