package loadgen

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
)

var (
	token = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// urlParts cuts a URL into its origin and what goes in the request line.
	urlParts = regexp.MustCompile(`(?is)^(https?://[^/?#{]*)([^#]*)`)
	formBody = regexp.MustCompile(`^[^\s=]+=\S*$`)
)

// An origin is a server to connect to.
type origin struct {
	address string
	secure  bool
}

// A message renders one stream's requests. Errors in making one never quote a
// URL, a header's value or a body, which may hold secrets.
type message struct {
	origin
	head, body template // head runs from after the method to the end of the headers
	keyed      bool     // the key appears somewhere
	closes     bool     // it says "Connection: close"

	keysArePaths  bool
	keyFollowsURL bool // it is a path, and has no {key} to stand for it

	read, write string // the methods
	asLogged    bool   // an access log's own method replaces read
	readBody    bool
	scratch     []byte
}

func newMessage(h HTTP, s Stream, paths bool) (*message, error) {
	r := h.HTTPRequest
	var own HTTPRequest
	if s.Request != nil {
		own = s.Request.HTTPRequest
	}
	r.Method, r.Body = strings.ToUpper(cmp.Or(own.Method, r.Method)), cmp.Or(own.Body, r.Body)
	m := &message{write: strings.ToUpper(cmp.Or(h.WriteMethod, http.MethodPut)), asLogged: r.Method == ""}
	// A stream that also writes has its body for the writes.
	writes := s.Writes > 0 || s.Keys.Trace != nil && s.Keys.Trace.Writes
	if m.read = cmp.Or(r.Method, http.MethodGet); r.Method == "" && r.Body != "" && !writes {
		m.read = http.MethodPost
	}
	m.readBody = !writes || m.read != http.MethodGet && m.read != http.MethodHead
	if !token.MatchString(m.read) || !token.MatchString(m.write) {
		return nil, errors.New("a method is one word, such as GET or POST")
	}

	server, target, err := locate(r.URL, own.URL)
	if err != nil {
		return nil, err
	}
	m.secure = server.Scheme == "https"
	m.address = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), map[bool]string{false: "80", true: "443"}[m.secure]))
	headers, err := mergeHeaders(server, r.Headers, own.Headers)
	if err != nil {
		return nil, err
	}
	m.closes = strings.EqualFold(headers["Connection"], "close")
	if r.Body != "" {
		body, err := secret.Expand(r.Body)
		if err != nil {
			return nil, err
		}
		headers["Content-Type"] = cmp.Or(headers["Content-Type"], contentTypeOf(body))
		m.body, err = bodyTemplate(r.Body, headers["Content-Type"])
		if err != nil {
			return nil, err
		}
	}

	lines := " HTTP/1.1\r\n" + headerLines(headers)
	if m.keyed = strings.Contains(target+lines+r.Body, keyMark); paths && !m.keyed {
		path, _, _ := strings.Cut(target, "?")
		target, m.keyed, m.keyFollowsURL = path+keyMark, true, true
	}
	m.keysArePaths = paths
	if m.head, err = targetTemplate(target, paths); err != nil {
		return nil, err
	}
	m.head = m.head.with(lines, escapeHeader)
	return m, nil
}

// locate finds the server, and the text that follows it in the URL. A stream's
// own URL may be a path on the target's server.
func locate(base, own string) (server *url.URL, target string, err error) {
	base, baseErr := secret.ExpandEscaped(base, escapeInURL)
	own, ownErr := secret.ExpandEscaped(own, escapeInURL)
	if err := cmp.Or(baseErr, ownErr); err != nil {
		return nil, "", err
	}
	isPath := strings.HasPrefix(own, "/")
	if own != "" && !isPath {
		base = own
	}
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(base))
	if parts == nil {
		return nil, "", errors.New("the url must start with http:// or https://")
	}
	server, err = url.Parse(parts[1])
	if err != nil || server.Hostname() == "" {
		return nil, "", errors.New("the url has no valid host and port")
	}
	if _, err := strconv.ParseUint(cmp.Or(server.Port(), "80"), 10, 16); err != nil {
		return nil, "", errors.New("the url's port is over 65535")
	}
	if isPath {
		return server, own, nil
	}
	return server, parts[2], nil
}

// escapeInURL keeps a variable within its query parameter, or its password.
func escapeInURL(before, value, after string) string {
	rest, _, _ := strings.Cut(after, "/")
	if strings.Contains(before, "?") || strings.Count(before, "/") == 2 && strings.Contains(rest, "@") {
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	return value
}

// targetTemplate makes the middle of the request line. Paths says that keys are
// URL paths, which stay paths.
func targetTemplate(target string, paths bool) (template, error) {
	path, query, hasQuery := strings.Cut(escapeTarget(target), "?")
	escape := escapeSegment
	if paths {
		path, escape = strings.ReplaceAll(path, "/"+keyMark, keyMark), escapeTarget
	}
	if path = cmp.Or(path, "/"); path[0] != '/' && (!paths || !strings.HasPrefix(path, keyMark)) {
		return nil, errors.New("the url needs a / after its host, and {key} cannot be part of the host")
	}
	t := template(nil).with(" "+path, escape)
	if hasQuery {
		t = t.with("?"+query, url.QueryEscape)
	}
	return t, nil
}

// mergeHeaders lays each set of headers over the defaults.
func mergeHeaders(server *url.URL, sets ...map[string]string) (map[string]string, error) {
	headers := map[string]string{"Host": server.Host, "User-Agent": "cachedrill"}
	if user := server.User; user != nil {
		password, _ := user.Password()
		headers["Authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	for _, set := range sets {
		for name, value := range set {
			value, err := secret.Expand(value)
			name, value = http.CanonicalHeaderKey(name), strings.TrimSpace(value)
			switch {
			case err != nil:
				return nil, err
			case !token.MatchString(name):
				return nil, errors.New("a header's name is one word with no colon, such as Accept")
			case name == "Content-Length" || name == "Transfer-Encoding":
				return nil, fmt.Errorf("the header %s is worked out for each request; leave it out", name)
			case strings.ContainsAny(value, "\r\n\x00"):
				return nil, fmt.Errorf("the header %s holds a line break or a NUL", name)
			}
			headers[name] = value
		}
	}
	return headers, nil
}

// headerLines writes Host first, and then the rest in order of name.
func headerLines(headers map[string]string) string {
	var lines strings.Builder
	lines.WriteString("Host: " + headers["Host"] + "\r\n")
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if name != "Host" {
			lines.WriteString(name + ": " + headers[name] + "\r\n")
		}
	}
	return lines.String()
}

func contentTypeOf(body string) string {
	body = strings.TrimSpace(strings.ReplaceAll(body, keyMark, "0"))
	switch {
	case strings.IndexAny(body, "{[") == 0 && json.Valid([]byte(body)):
		return "application/json"
	case formBody.MatchString(body):
		return "application/x-www-form-urlencoded"
	}
	return "text/plain; charset=utf-8"
}

// bodyTemplate escapes each variable and {key} of a body as its type needs.
func bodyTemplate(body, contentType string) (template, error) {
	contentType = strings.ToLower(contentType)
	escape, isJSON := verbatim, strings.Contains(contentType, "json")
	switch {
	case isJSON:
		escape = escapeJSON
	case strings.Contains(contentType, "x-www-form-urlencoded"):
		escape = url.QueryEscape
	case strings.Contains(contentType, "xml"):
		escape = html.EscapeString
	}
	body, err := secret.ExpandEscaped(body, func(_, value, _ string) string { return escape(value) })
	if isJSON {
		return jsonTemplate(body), err
	}
	return template(nil).with(body, escape), err
}

func (m *message) method(r *Request) string {
	switch {
	case r.method != "" && (r.Write || m.asLogged):
		return r.method
	case r.Write:
		return m.write
	}
	return m.read
}

func (m *message) append(b []byte, r *Request, method string) []byte {
	b = m.head.append(append(b, method...), r)
	body := m.scratch[:0]
	if m.body != nil && (r.Write || m.readBody) {
		body = m.body.append(body, r)
		m.scratch = body
	}
	if len(body) > 0 || method != http.MethodGet && method != http.MethodHead {
		b = strconv.AppendInt(append(b, "Content-Length: "...), int64(len(body)), 10)
		b = append(b, "\r\n"...)
	}
	return append(append(b, "\r\n"...), body...)
}
