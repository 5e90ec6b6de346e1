package loadgen

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen/trace"
)

func render(t *testing.T, h HTTP, s Stream, paths bool, r Request) string {
	t.Helper()
	m, err := newMessage(h, s, paths)
	if err != nil {
		t.Fatal(err)
	}
	return string(m.append(nil, &r, m.method(&r)))
}

func ownRequest(yaml string) *StreamRequest { return new(settings.Must[StreamRequest](yaml)) }

func TestKeysAndVariablesAreEscapedWhereTheyStand(t *testing.T) {
	t.Setenv("TOKEN", `s"e+c&r/t`)
	t.Setenv("SERVER", "http://shop.test:81")
	const awkward = "a/b &\"é\r\n"
	for _, c := range []struct{ yaml, key, want string }{
		{`url: "http://h/p/{key}?q={key}#top"`, awkward, "GET /p/a%2Fb%20&%22%C3%A9%0D%0A?q=a%2Fb+%26%22%C3%A9%0D%0A HTTP/1.1\r\nHost: h\r\n"},
		{`url: "http://h/p/{key}"`, "..", "GET /p/%2E%2E HTTP"},
		{`url: "http://h?id={key}"`, "", "GET /?id=42 HTTP"},
		{`url: "http://h/商 品"`, "", "GET /%E5%95%86%20%E5%93%81 HTTP"},
		{`{url: "http://h", headers: {x-key: "{key}"}}`, awkward, "\r\nX-Key: a/b &\"é%0D%0A\r\n"},
		{`{url: "http://h", headers: {host: other}}`, "", "HTTP/1.1\r\nHost: other\r\nUser-Agent: cachedrill\r\n\r\n"},
		{`{url: "http://h", body: '{"k\"": "{key}"}'}`, awkward, `{"k\"": "a/b \u0026\"é\r\n"}`},
		{`{url: "http://h", body: '{"k": {key}}'}`, "1,2", "application/json\r\nUser-Agent: cachedrill\r\nContent-Length: 12\r\n\r\n{\"k\": \"1,2\"}"},
		{`{url: "http://h", body: '{"k": {key}}'}`, "17", `{"k": 17}`},
		{`{url: "http://h", body: "k={key}&t=${TOKEN}"}`, "a&b", "\r\n\r\nk=a%26b&t=s%22e%2Bc%26r%2Ft"},
		{`{url: "http://h", body: "<k>{key}</k>", headers: {content-type: text/xml}}`, "<", "<k>&lt;</k>"},
		{`{url: "http://h", body: "x"}`, "", "POST / "},
		{`{url: "http://h", method: post}`, "", "Content-Length: 0\r\n"},
		{`url: "${SERVER}/p?t=${TOKEN}"`, "", "GET /p?t=s%22e%2Bc%26r%2Ft HTTP/1.1\r\nHost: shop.test:81\r\n"},
		{`url: "http://u:${TOKEN}@h/"`, "", "Host: h\r\nAuthorization: Basic dTpzImUrYyZyL3Q=\r\n"},
		{`{url: "http://h", headers: {Authorization: "Bearer ${TOKEN} $${AS_IS}"}}`, "", `Bearer s"e+c&r/t ${AS_IS}`},
	} {
		if got := render(t, settings.Must[HTTP](c.yaml), Stream{}, false, Request{ID: 42, Key: c.key}); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngave %q\nwant %q", c.yaml, got, c.want)
		}
	}
}

func TestAStreamsOwnRequest(t *testing.T) {
	h := settings.Must[HTTP](`{url: "http://h/a", headers: {A: "1", B: "1"}}`)
	s := Stream{Writes: 0.5, Request: ownRequest(`{url: "/b/{key}", headers: {b: "2"}, body: new}`)}
	const head = " /b/7 HTTP/1.1\r\nHost: h\r\nA: 1\r\nB: 2\r\n"
	if got := render(t, h, s, false, Request{ID: 7}); !strings.HasPrefix(got, "GET"+head) || strings.Contains(got, "new") {
		t.Errorf("read = %q", got)
	}
	if got := render(t, h, s, false, Request{ID: 7, Write: true}); !strings.HasPrefix(got, "PUT"+head) || !strings.HasSuffix(got, "3\r\n\r\nnew") {
		t.Errorf("write = %q", got)
	}
}

func TestLoggedPathsStayPaths(t *testing.T) {
	p := evenPlan(3, time.Second)
	p.Streams[0].Keys.Trace = &trace.Source{File: fileOf(t, accessLog), Writes: true}
	paths := mustNew(t, p).paths[0]
	for _, url := range []string{"http://h", "http://h/", "http://h{key}", "http://h/{key}"} {
		var lines []string
		for _, r := range requestsOf(t, p) {
			line, _, _ := strings.Cut(render(t, httpTo(url), p.Streams[0], paths, r), " HTTP")
			lines = append(lines, line)
		}
		if got := strings.Join(lines, ", "); got != "GET /a/b?x=1&y=%20, HEAD /c, DELETE /d" {
			t.Errorf("%s gave %s", url, got)
		}
	}
}

func TestBadRequestsAreRefusedWithoutTheirSecrets(t *testing.T) {
	t.Setenv("SECRET", "hunter2\r\nX: y")
	with := func(name, value string) HTTP {
		return HTTP{HTTPRequest: HTTPRequest{URL: "http://h", Headers: map[string]string{name: value}}}
	}
	for want, h := range map[string]HTTP{
		"must start with http":     httpTo("ftp://u:hunter2@h"),
		"no valid host":            httpTo("http://${SECRET}/"),
		"over 65535":               httpTo("http://u:hunter2@h:99999/"),
		"part of the host":         httpTo("http://h{x}/"),
		"NOT_SET_ANYWHERE is not":  with("A", "${NOT_SET_ANYWHERE}"),
		"A holds a line break":     with("A", "${SECRET}"),
		"name is one word":         with("Authorization: hunter2", ""),
		"Content-Length is worked": with("content-length", "1"),
		"a method is one word":     {HTTPRequest: HTTPRequest{URL: "http://h", Method: "GET /"}},
		"is not a status":          {HTTPRequest: HTTPRequest{URL: "http://h"}, Outcomes: []Rule{{Status: "20", Is: "ok"}}},
		"no PEM":                   {HTTPRequest: HTTPRequest{URL: "http://h"}, CAFile: fileOf(t, "text")},
	} {
		if err := h.Check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOutcomeRules(t *testing.T) {
	rules, err := newRuleSet(settings.Must[HTTP](`
url: http://h
outcomes:
  - {status: 200, body_contains: loading, is: degraded}
  - {status: 200, body_lacks: "id={key};", is: wrong}
  - {status: 3xx, is: ok}`).Outcomes)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status int
		body   string
		want   Outcome
	}{
		{200, "still loading", Degraded},
		{200, "id=77;", Wrong},
		{200, "id=7;", OK},
		{201, "", OK},
		{302, "", OK},
		{404, "loading", NotFound},
		{429, "", Failed},
		{500, "", Failed},
	} {
		if got := rules.judge(&Request{ID: 7}, c.status, []byte(c.body)); got != c.want {
			t.Errorf("%d %q is outcome %d, want %d", c.status, c.body, got, c.want)
		}
	}
}
