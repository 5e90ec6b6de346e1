package endpoint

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
	"github.com/cachedrill/cachedrill/loadgen"
)

var (
	// token matches a method or the name of a header (RFC 9110, section 5.6.2).
	token = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// urlParts cuts a URL into its origin and what goes in the request line.
	urlParts = regexp.MustCompile(`(?is)^(https?://[^/?#{]*)([^#]*)`)
	formBody = regexp.MustCompile(`^[^\s=]+=\S*$`)
)

// An Origin is a server to connect to.
type Origin struct {
	Address string // host and port
	Secure  bool   // it speaks TLS
}

// A Header is a header of a request.
type Header struct {
	Name  string // in canonical form
	Value Text
}

// A Template is the requests of one stream, in the terms that all versions of HTTP share. Its variables are expanded,
// so it holds secrets. Errors in making one never quote a URL, a header's value or a body.
type Template struct {
	Origin  Origin
	Target  Text     // the path and query
	Headers []Header // Host first, and the rest in order of name; no Content-Length
	Closes  bool     // it says "Connection: close"

	body         Text
	readsUseBody bool

	readMethod, writeMethod string
	useLoggedMethod         bool // an access log's own method replaces readMethod

	hasKey        bool // the key appears somewhere
	keyFollowsURL bool // the key is a path, and no {key} stands for it
}

// newTemplate lays a stream's own request over the target's.
func newTemplate(h HTTP, s loadgen.PreparedStream) (*Template, error) {
	var own loadgen.HTTPRequest
	if s.Request != nil {
		own = s.Request.HTTPRequest
	}
	body := cmp.Or(own.Body, h.Body)
	t := &Template{}
	if err := t.setMethods(cmp.Or(own.Method, h.Method), h.WriteMethod, body != "", s.Stream); err != nil {
		return nil, err
	}
	server, target, err := locate(h.URL, own.URL)
	if err != nil {
		return nil, err
	}
	t.Origin = originOf(server)
	headers, err := mergeHeaders(server, h.Headers, own.Headers)
	if err != nil {
		return nil, err
	}
	if body != "" {
		expanded, err := secret.Expand(body)
		if err != nil {
			return nil, err
		}
		headers["Content-Type"] = cmp.Or(headers["Content-Type"], contentTypeOf(expanded))
		t.body = bodyText(body, headers["Content-Type"])
	}
	t.hasKey = strings.Contains(target, keyMark) || strings.Contains(body, keyMark)
	t.setHeaders(headers)

	if s.KeysArePaths && !t.hasKey {
		path, _, _ := strings.Cut(target, "?")
		target = path + keyMark
		t.hasKey, t.keyFollowsURL = true, true
	}
	t.Target, err = targetText(target, s.KeysArePaths)
	return t, err
}

// setMethods takes the methods that the user gave, which may be empty, and decides which requests carry the body.
func (t *Template) setMethods(read, write string, hasBody bool, s loadgen.Stream) error {
	// In a stream that also writes, the body is meant for the writes.
	hasWrites := s.Writes > 0 || s.Keys.Trace != nil && s.Keys.Trace.Writes
	defaultRead := http.MethodGet
	if hasBody && !hasWrites {
		defaultRead = http.MethodPost
	}
	t.readMethod = strings.ToUpper(cmp.Or(read, defaultRead))
	t.writeMethod = strings.ToUpper(cmp.Or(write, http.MethodPut))
	t.useLoggedMethod = read == ""
	t.readsUseBody = !hasWrites || ExpectsBody(t.readMethod)
	if !token.MatchString(t.readMethod) || !token.MatchString(t.writeMethod) {
		return errors.New("a method is one word, such as GET or POST")
	}
	return nil
}

func (t *Template) setHeaders(headers map[string]string) {
	t.Closes = strings.EqualFold(headers["Connection"], "close")
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(headers)), func(name string) bool { return name == "Host" })
	for _, name := range append([]string{"Host"}, others...) {
		t.Headers = append(t.Headers, Header{name, newText(headers[name], escapeHeader)})
		t.hasKey = t.hasKey || strings.Contains(headers[name], keyMark)
	}
}

// Method is the method of a request.
func (t *Template) Method(r *loadgen.Request) string {
	switch {
	case r.Method != "" && (r.Write || t.useLoggedMethod):
		return r.Method
	case r.Write:
		return t.writeMethod
	}
	return t.readMethod
}

// Body is the body of a request, or nil if it has none.
func (t *Template) Body(r *loadgen.Request) Text {
	if r.Write || t.readsUseBody {
		return t.body
	}
	return nil
}

// ExpectsBody reports whether a server expects a request with this method to have a body, if only an empty one.
func ExpectsBody(method string) bool { return method != http.MethodGet && method != http.MethodHead }

func originOf(server *url.URL) Origin {
	secure := server.Scheme == "https"
	defaultPort := "80"
	if secure {
		defaultPort = "443"
	}
	return Origin{net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), defaultPort)), secure}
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
	inQuery := strings.Contains(before, "?")
	inUserInfo := strings.Count(before, "/") == 2 && strings.Contains(rest, "@")
	if inQuery || inUserInfo {
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	return value
}

// targetText makes the path and query that are sent.
func targetText(target string, keysArePaths bool) (Text, error) {
	target = escapeTarget(target)
	if target == "" || target[0] == '?' {
		target = "/" + target
	}
	startsWithPath := target[0] == '/' || keysArePaths && strings.HasPrefix(target, keyMark)
	if !startsWithPath {
		return nil, errors.New("the url needs a / after its host, and {key} cannot be part of the host")
	}
	return urlText(target, keysArePaths), nil
}

// urlText is newText for a URL, where a key is escaped one way in the path and another way in the query. A key that
// is itself a path keeps its slashes.
func urlText(text string, keysArePaths bool) Text {
	path, query, hasQuery := strings.Cut(text, "?")
	t := newText(path, escapeSegment)
	if keysArePaths {
		t = newText(strings.ReplaceAll(path, "/"+keyMark, keyMark), escapeTarget)
	}
	if hasQuery {
		t = t.WithText(newText("?"+query, url.QueryEscape))
	}
	return t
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

// contentTypeOf guesses the type of a body that was given none.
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

// bodyText escapes each variable and {key} of a body as its type needs. The caller has checked that the
// variables are set.
func bodyText(body, contentType string) Text {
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
	body, _ = secret.ExpandEscaped(body, func(_, value, _ string) string { return escape(value) })
	if isJSON {
		return jsonText(body)
	}
	return newText(body, escape)
}
