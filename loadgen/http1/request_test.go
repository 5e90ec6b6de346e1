package http1

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/record"
)

func render(t *testing.T, h endpoint.HTTP, s loadgen.Stream, paths bool, r loadgen.Request) string {
	t.Helper()
	endpoints, err := endpoint.Compile(h, []loadgen.PreparedStream{{Stream: s, KeysArePaths: paths}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	stream := newStream(endpoints[0], nil)
	return string(stream.appendRequest(nil, &r, stream.Method(&r)))
}

// A requestList is a link that keeps what it is sent.
type requestList []loadgen.Request

func (l *requestList) Send(batch []loadgen.Request) { *l = append(*l, batch...) }

// requestsOf lists a plan's requests, on a fake clock.
func requestsOf(t *testing.T, p loadgen.Plan) (all requestList) {
	synctest.Test(t, func(t *testing.T) {
		if err := mustNew(t, p).Run(t.Context(), time.Now(), loadgen.Direct(&all), func(record.Interval) {}); err != nil {
			t.Fatal(err)
		}
	})
	return all
}

const accessLog = `1.2.3.4 - - [10/Oct/2025:13:55:36 +0000] "GET /a/b?x=1&y=%20 HTTP/1.1" 200 1
not a line of a log
1.2.3.4 - - [10/Oct/2025:13:55:38 +0000] "HEAD /c HTTP/1.1" 200 1
1.2.3.4 - - [10/Oct/2025:13:55:40 +0000] "DELETE /d HTTP/1.1" 200 1
`

func TestKeysAndVariablesAreEscapedWhereTheyStand(t *testing.T) {
	t.Setenv("TOKEN", `s"e+c&r/t`)
	t.Setenv("SERVER", "http://shop.test:81")
	const awkward = "a/b &\"é\r\n"
	for _, c := range []struct{ yaml, key, want string }{
		{
			`url: "http://h/p/{key}?q={key}#top"`, awkward,
			"GET /p/a%2Fb%20&%22%C3%A9%0D%0A?q=a%2Fb+%26%22%C3%A9%0D%0A HTTP/1.1\r\nHost: h\r\n",
		},
		{`url: "http://h/p/{key}"`, "..", "GET /p/%2E%2E HTTP"},
		{`url: "http://h?id={key}"`, "", "GET /?id=42 HTTP"},
		{`url: "http://h/商 品"`, "", "GET /%E5%95%86%20%E5%93%81 HTTP"},
		{`{url: "http://h", headers: {x-key: "{key}"}}`, awkward, "\r\nX-Key: a/b &\"é%0D%0A\r\n"},
		{`{url: "http://h", headers: {host: other}}`, "", "HTTP/1.1\r\nHost: other\r\nUser-Agent: cachedrill\r\n\r\n"},
		{`{url: "http://h", body: '{"k\"": "{key}"}'}`, awkward, `{"k\"": "a/b \u0026\"é\r\n"}`},
		{
			`{url: "http://h", body: '{"k": {key}}'}`, "1,2",
			"application/json\r\nUser-Agent: cachedrill\r\nContent-Length: 12\r\n\r\n{\"k\": \"1,2\"}",
		},
		{`{url: "http://h", body: '{"k": {key}}'}`, "17", `{"k": 17}`},
		{`{url: "http://h", body: "k={key}&t=${TOKEN}"}`, "a&b", "\r\n\r\nk=a%26b&t=s%22e%2Bc%26r%2Ft"},
		{`{url: "http://h", body: "<k>{key}</k>", headers: {content-type: text/xml}}`, "<", "<k>&lt;</k>"},
		{`{url: "http://h", body: "x"}`, "", "POST / "},
		{`{url: "http://h", method: post}`, "", "Content-Length: 0\r\n"},
		{`url: "${SERVER}/p?t=${TOKEN}"`, "", "GET /p?t=s%22e%2Bc%26r%2Ft HTTP/1.1\r\nHost: shop.test:81\r\n"},
		{`url: "http://u:${TOKEN}@h/"`, "", "Host: h\r\nAuthorization: Basic dTpzImUrYyZyL3Q=\r\n"},
		{`{url: "http://h", headers: {Authorization: "Bearer ${TOKEN} $${AS_IS}"}}`, "", `Bearer s"e+c&r/t ${AS_IS}`},
	} {
		got := render(t, settings.Must[endpoint.HTTP](c.yaml), loadgen.Stream{}, false, loadgen.Request{ID: 42, Key: c.key})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s\ngave %q\nwant %q", c.yaml, got, c.want)
		}
	}
}

func TestAStreamsOwnRequest(t *testing.T) {
	h := settings.Must[endpoint.HTTP](`{url: "http://h/a", headers: {A: "1", B: "1"}}`)
	s := loadgen.Stream{Writes: 0.5, Request: ownRequest(`{url: "/b/{key}", headers: {b: "2"}, body: new}`)}
	const head = " /b/7 HTTP/1.1\r\nHost: h\r\nA: 1\r\nB: 2\r\n"
	got := render(t, h, s, false, loadgen.Request{ID: 7})
	if !strings.HasPrefix(got, "GET"+head) || strings.Contains(got, "new") {
		t.Errorf("read = %q", got)
	}
	got = render(t, h, s, false, loadgen.Request{ID: 7, Write: true})
	if !strings.HasPrefix(got, "PUT"+head) || !strings.HasSuffix(got, "3\r\n\r\nnew") {
		t.Errorf("write = %q", got)
	}
}

func TestLoggedPathsStayPaths(t *testing.T) {
	p := evenPlan(3, time.Second)
	p.Streams[0].Keys.Trace = &trace.Source{File: fileOf(t, accessLog), Writes: true}
	paths := mustNew(t, p).Streams()[0].KeysArePaths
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
	with := func(name, value string) endpoint.HTTP {
		return endpoint.HTTP{HTTPRequest: loadgen.HTTPRequest{URL: "http://h", Headers: map[string]string{name: value}}}
	}
	plain := loadgen.HTTPRequest{URL: "http://h"}
	for want, h := range map[string]endpoint.HTTP{
		"must start with http":     httpTo("ftp://u:hunter2@h"),
		"no valid host":            httpTo("http://${SECRET}/"),
		"over 65535":               httpTo("http://u:hunter2@h:99999/"),
		"part of the host":         httpTo("http://h{x}/"),
		"NOT_SET_ANYWHERE is not":  with("A", "${NOT_SET_ANYWHERE}"),
		"A holds a line break":     with("A", "${SECRET}"),
		"name is one word":         with("Authorization: hunter2", ""),
		"Content-Length is worked": with("content-length", "1"),
		"a method is one word":     {HTTPRequest: loadgen.HTTPRequest{URL: "http://h", Method: "GET /"}},
		"is not a status":          {HTTPRequest: plain, Outcomes: []loadgen.Rule{{Status: "20", Is: "ok"}}},
		"no PEM":                   {HTTPRequest: plain, CAFile: fileOf(t, "text")},
	} {
		err := New(h, nil).(*driver).Check(mustNew(t, burst(1)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ownRequest(yaml string) *loadgen.StreamRequest {
	return new(settings.Must[loadgen.StreamRequest](yaml))
}
