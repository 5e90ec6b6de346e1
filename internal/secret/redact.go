package secret

import (
	"regexp"
	"slices"
	"strings"
)

const secretWord = `(?:passw|passphrase|pwd|secret|token|auth|credential|signature|session|cookie|(?:api|access|private)[-_]?key)`

// shellWord is one word of a command line, quoted or not.
const shellWord = `("[^"]*"|'[^']*'|[^\s"']+)`

var (
	// reference is a value that names its secret, or that is hidden already.
	reference  = regexp.MustCompile(`^["']?(?i:(?:bearer|basic|token) )?(?:\$\{\w+\}|\{key\}|` + Redacted + `)["']?$`)
	secretName = regexp.MustCompile(`(?i)` + secretWord + `|(^|_)(pass|pw|key|dsn)$`)
	secretFlag = regexp.MustCompile(`(?i)^(-a|-u|--user|--?[\w.-]*(` + secretWord + `[\w.-]*|pass))$`)

	// forms are the usual ways of writing a secret within a text. The first group of each is the secret.
	forms = []*regexp.Regexp{
		regexp.MustCompile(`://[^:/@\s]*:(\S+)@`), // redis://user:X@host
		regexp.MustCompile(`://([^:/@\s]+)@`),     // https://X@host
		// user:X@host:port, and user:X@tcp(host)/db as Go's MySQL driver has it
		regexp.MustCompile(`(?:^|[\s="'])[\w.%-]*:([^/\s"']\S*)@(?:tcp\(|unix\(|[(/\[]|\$\{|[\w.-]+:\d{2,5}\b)`),
		regexp.MustCompile(`(?i)(?:` + secretWord + `[\w.-]*|[?&](?:key|sig|pass)|\b\w*_(?:pass|pw))=("[^"]*"|'[^']*'|[^&\s]+)`),
		regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*\\?"\s*:\s*"((?:[^"\\]|\\.)*)"`), // JSON
		regexp.MustCompile(`(?i)` + secretWord + `[\w.-]*"?\s*:\s*'([^']*)'`),
		regexp.MustCompile(`(?i)<[\w:.-]*` + secretWord + `[^<>]*>(<!\[CDATA\[.*?\]\]>|[^<]+)</`), // XML
		regexp.MustCompile(`(?im)^[\w-]*` + secretWord + `[\w-]*: (.+)`),                          // a header
		regexp.MustCompile(`(?i)\bauthorization: *((?:\w+ )?[^\s"']+)`),
		regexp.MustCompile(`(?i)\s--?[\w.-]*(?:` + secretWord + `[\w.-]*|pass) +` + shellWord), // --password X
		regexp.MustCompile(`\b(?:redis|valkey)-\w+\b[^;|&]*?\s-a *` + shellWord),
		regexp.MustCompile(`\b(?:mysql|mariadb)[\w-]*\b[^;|&]*?\s-p` + shellWord),
		regexp.MustCompile(`\bcurl\b[^;|&]*?\s(?:-u|--user) *` + shellWord),
		regexp.MustCompile(`(?i)\bidentified by ` + shellWord),
	}
)

// Redact hides the passwords and tokens that a URL, command or body spells out
// in one of the usual forms.
func Redact(text string) string {
	for _, form := range forms {
		// From the end, so that the places of earlier matches stay true.
		for _, match := range slices.Backward(form.FindAllStringSubmatchIndex(text, -1)) {
			if value := text[match[2]:match[3]]; !IsReference(value) {
				text = text[:match[2]] + Redacted + text[match[3]:]
			}
		}
	}
	return text
}

// Written lists what Redact would hide.
func Written(text string) (values []string) {
	for _, form := range forms {
		for _, match := range form.FindAllStringSubmatch(text, -1) {
			if !IsReference(match[1]) {
				values = append(values, strings.Trim(match[1], `"'`))
			}
		}
	}
	return values
}

// IsReference reports whether a value names its secret and holds none.
func IsReference(value string) bool { return reference.MatchString(value) }

// IsName reports whether a variable's name suggests a secret, as DB_PASSWORD does.
func IsName(name string) bool { return secretName.MatchString(name) }

// isFlag reports whether the argument after this one is likely a secret.
func isFlag(argument string) bool { return secretFlag.MatchString(argument) }
