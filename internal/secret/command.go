package secret

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	mysqlProgram = regexp.MustCompile(`^(\S*/)?(mysql|mariadb)[\w-]*$`)
	shellProgram = regexp.MustCompile(`^(\S*/)?(a|ba|da|k|z)?sh$`)
	sshProgram   = regexp.MustCompile(`^(\S*/)?ssh$`)
	scriptFlag   = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	portMapping  = regexp.MustCompile(`^([\d.]+:)?\d+:\d+$`) // as in docker run mysql -p3306:3306
)

// A commandLine remembers enough of a command's words so far to tell what the next one means.
type commandLine struct {
	previous          string
	mysql, shell, ssh bool // an earlier word is such a program
}

func (c *commandLine) add(word string) {
	c.previous = word
	c.mysql = c.mysql || mysqlProgram.MatchString(word)
	c.shell = c.shell || shellProgram.MatchString(word)
	c.ssh = c.ssh || sshProgram.MatchString(word)
}

// shellReadsNext reports whether a shell, here or on another machine, reads the next word.
func (c *commandLine) shellReadsNext() bool {
	return c.ssh || c.shell && scriptFlag.MatchString(c.previous)
}

// isSecretValue reports whether the flag before a word makes it likely a secret.
func (c *commandLine) isSecretValue(word string) bool {
	if c.previous == "-u" || c.previous == "--user" {
		return strings.Contains(word, ":") // curl -u me:X, but not python -u app.py
	}
	return secretFlag.MatchString(c.previous) && !harmlessName.MatchString(c.previous)
}

// redactNext hides and lists the secrets in the next word.
func (c *commandLine) redactNext(word string) (redacted string, found []string) {
	defer c.add(word)
	keep := isReference
	if c.shellReadsNext() {
		keep = func(value string) bool { return isReference(value) || shellReference.MatchString(value) }
	}
	password, attached := strings.CutPrefix(word, "-p")
	switch {
	case isReference(word):
		return word, nil
	case c.isSecretValue(word) && !keep(word):
		return redactedText, []string{word}
	case c.mysql && attached && password != "" && !keep(password) && !portMapping.MatchString(password):
		return "-p" + redactedText, []string{password}
	}
	return redact(word, keep)
}

// ExpandArguments is ExpandAll for a command, but leaves alone what a shell will
// read. The shell has its own variables, and quotes a value more safely than we could.
func ExpandArguments(argv []string) (expanded []string, err error) {
	var command commandLine
	for _, word := range argv {
		argument := word
		if !command.shellReadsNext() {
			var unset error
			argument, unset = Expand(word)
			err = cmp.Or(err, unset)
		}
		expanded = append(expanded, argument)
		command.add(word)
	}
	return expanded, err
}
