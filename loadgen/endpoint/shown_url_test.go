package endpoint

import (
	"testing"

	"github.com/cachedrill/cachedrill/loadgen"
)

func TestAShownURLHoldsNoSecret(t *testing.T) {
	t.Setenv("SERVER", "http://u:hunter2@h")
	t.Setenv("HOST", "h")
	for _, c := range []struct {
		url, own, key string
		paths         bool
		want          string
	}{
		{url: "${SERVER}/p/{key}", want: "${SERVER}/p/42"},
		{url: "http://u:hunter2@h/?key={key}&token=hunter2", want: "http://u:REDACTED@h/?key=42&token=REDACTED"},
		{url: "http://h/?token={key}", key: "hunter2", want: "http://h/?token=REDACTED"},
		{url: "http://${HOST}:81/a", own: "/b/{key}", key: "a b", want: "http://${HOST}:81/b/a%20b"},
		{url: "${SERVER}", own: "/b/{key}", want: "/b/42"},
		{url: "http://h/", key: "/c?x=hunter2", paths: true, want: "http://h/c"},
	} {
		h := HTTP{HTTPRequest: loadgen.HTTPRequest{URL: c.url}}
		own := &loadgen.StreamRequest{HTTPRequest: loadgen.HTTPRequest{URL: c.own}}
		s := loadgen.PreparedStream{Stream: loadgen.Stream{Request: own}, KeysArePaths: c.paths}
		template, err := newTemplate(h, s)
		if err != nil {
			t.Fatal(err)
		}
		if got := shownURL(h, s, template, loadgen.Request{ID: 42, Key: c.key}); got != c.want {
			t.Errorf("%s is shown as %s, want %s", c.url, got, c.want)
		}
	}
}
