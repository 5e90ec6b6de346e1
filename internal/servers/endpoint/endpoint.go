// Package endpoint turns the URL of a Redis or a database into what its client
// library needs. A URL may hold a password, so no error here quotes one.
package endpoint

import (
	"net/url"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// IsURL tells a URL from a mode or a bare address.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// parseURL accepts a URL with a host and one of the schemes.
func parseURL(text, example string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || hasUnescapedPassword(u) || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, spec.BadChoice("the URL is not of the form %s; "+
			"in a password, write @ / ? # %% as %%40 %%2F %%3F %%23 %%25", example)
	}
	return u, nil
}

// hasUnescapedPassword looks for the rest of a password that a / ? or # has cut
// short. It would pass for the path or an option, which later errors would quote.
func hasUnescapedPassword(u *url.URL) bool {
	for option := range strings.SplitSeq(u.RawQuery, "&") {
		name, _, _ := strings.Cut(option, "=")
		if strings.Contains(option, "@") && !strings.HasSuffix(name, "password") {
			return true
		}
	}
	return u.Fragment != "" || strings.Contains(u.Path, "@")
}

// HidePasswords takes the passwords of a URL out of an error. A server may
// quote a command that it does not know, AUTH included.
func HidePasswords(err error, address string) error {
	u, unreadable := url.Parse(strings.TrimSpace(address))
	if err == nil || unreadable != nil || !IsURL(address) {
		return err // parseURL's errors quote nothing
	}
	password, _ := u.User.Password()
	var passwords secret.Set
	passwords.Add(password, u.Query().Get("password"))
	return passwords.HideError(err)
}
