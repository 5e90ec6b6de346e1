package secret

import (
	"regexp"
	"slices"
	"strings"
)

const (
	secretWord = `(?:passw|passphrase|pwd|secret|token|auth|credential|signature|session|cookie|` +
		`(?:api|access|private)[-_]?key)`
	// shellWord is one word of a command line, quoted or not.
	shellWord = `("[^"]*"|'[^']*'|[^\s"']+)`
	// label may come before a secret, as in "Bearer X", "sid=X" and "admin:X".
	label = `(?:[A-Za-z][\w.-]*[ :=]|\$\{?\w+\}?:)?`
)

var (
	// reference is a value that names its secret, or that is hidden already. In a
	// message, a quote and a punctuation mark may follow it.
	reference = regexp.MustCompile(`^["']?(?:` + label + `\$\{\w+\}|(?i:(?:bearer|basic|token) )?(?:\{key\}|` +
		redactedText + `))\\?["']?[:;,]?$`)
	// shellReference is a value that a shell takes from a variable or a command.
	shellReference = regexp.MustCompile(`^"?` + label + `\$(?:[A-Za-z_]\w*"?$|\()`)

	secretName = regexp.MustCompile(`(?i)` + secretWord + `|(^|_)(pass|pw|key|dsn)$`)
	secretFlag = regexp.MustCompile(`(?i)^(-a|--?[\w.-]*(` + secretWord + `[\w.-]*|pass))$`)
	// harmlessName ends a name that holds a secret word but stands for no secret,
	// such as author, --token-file and SESSION_TTL.
	harmlessName = regexp.MustCompile(
		`(?i)(authors?(_?id|_?name)?|[-_](file|path|dir|ttl|timeout|store|enabled)|--no-[\w-]+)\W*$`)

	// databaseScheme begins a URL in which a lone word before the @ is a user's name, and never a token.
	databaseScheme = regexp.MustCompile(`(?i)\b(postgres(ql)?|mysql|mariadb)(\+\w+)?$`)

	// The usual ways of writing a secret within a text. The first group of each is
	// the secret. The first list goes by its position, the second by the name before it.
	patternsByPosition = []*regexp.Regexp{
		regexp.MustCompile(`://[^:/@\s]*:(\S+)@`), // redis://user:X@host
		regexp.MustCompile(`://([^:/@\s]+)@`),     // https://X@host
		// user:X@host:port, and user:X@tcp(host)/db as Go's MySQL driver has it
		regexp.MustCompile(`(?:^|[\s="'])[\w.%-]*:([^/\s"']\S*)@(?:tcp\(|unix\(|[(/\[]|\$\{|[\w.-]+:\d{2,5}\b)`),
		regexp.MustCompile(`\b(?:redis|valkey)-\w+\b[^;|&]*?\s-a *` + shellWord),
		regexp.MustCompile(`\b(?:mysql|mariadb)[\w-]*\b[^;|&]*?\s-p` + shellWord),
		regexp.MustCompile(`\bcurl\b[^;|&]*?\s(?:-u|--user) *` + shellWord),
		regexp.MustCompile(`(?i)\bidentified by ` + shellWord),
	}
	patternsByName = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:` + secretWord + `[\w.-]*|[?&](?:key|sig|pass)|\b\w*_(?:pass|pw))=` +
			`("[^"]*"|'[^']*'|[^&\s]+)`),
		regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*\\?"\s*:\s*"((?:[^"\\]|\\.)*)"`), // JSON
		regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*"?\s*:\s*'([^']*)'`),
		regexp.MustCompile(`(?i)<[\w:.-]*` + secretWord + `[^<>]*>(<!\[CDATA\[.*?\]\]>|[^<]+)</`), // XML
		regexp.MustCompile(`(?im)^[\w-]*` + secretWord + `[\w-]*: (.+)`),                          // a header
		regexp.MustCompile(`(?i)\bauthorization: *((?:\w+ )?[^\s"']+)`),
		regexp.MustCompile(`(?i)\s--?[\w.-]*(?:` + secretWord + `[\w.-]*|pass) +` + shellWord), // --password X
	}
)

// Redact hides the passwords and tokens that a URL, command or body spells out
// in one of the usual forms.
func Redact(text string) string {
	redacted, _ := redact(text, isReference)
	return redacted
}

// redact hides and lists the secrets in a text, except for the values that keep accepts.
func redact(text string, keep func(value string) bool) (redacted string, found []string) {
	for i, pattern := range slices.Concat(patternsByPosition, patternsByName) {
		byName := i >= len(patternsByPosition)
		// From the end, so that the offsets of earlier matches stay valid.
		for _, match := range slices.Backward(pattern.FindAllStringSubmatchIndex(text, -1)) {
			name, value := text[match[0]:match[2]], text[match[2]:match[3]]
			isUserName := name == "://" && databaseScheme.MatchString(text[:match[0]])
			if keep(value) || isUserName || byName && harmlessName.MatchString(name) {
				continue
			}
			text = text[:match[2]] + redactedText + text[match[3]:]
			found = append(found, strings.Trim(value, `"'`))
		}
	}
	return text, found
}

// isReference reports whether a value names its secret and holds none.
func isReference(value string) bool { return reference.MatchString(value) }

// isSecretName reports whether a variable's name suggests a secret, as DB_PASSWORD does.
func isSecretName(name string) bool {
	return secretName.MatchString(name) && !harmlessName.MatchString(name)
}
