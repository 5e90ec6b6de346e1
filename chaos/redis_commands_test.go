package chaos

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/internal/settings"
)

func TestAFaultOnCommandsSaysIfItAlteredNone(t *testing.T) {
	for _, c := range []struct{ step, unreadable, answer, problem string }{
		{"redis_miss", "", "-1", ""},
		{"redis_miss, pattern: 'user:*'", "", "cached", "hit nothing"},
		{"redis_error, error: LOADING", "", "LOADING Redis is loading", ""},
		{"redis_error, error: READONLY, commands: [get]", "", "READONLY You can't", ""},
		{"redis_error, error: READONLY", "", "cached", "hit nothing"},
		{"redis_miss", "is encrypted", "-1", "cannot alter traffic that is encrypted"},
	} {
		server := miniredis.RunT(t)
		if err := server.Set("page:1", "cached"); err != nil {
			t.Fatal(err)
		}
		fc := faultContext{targets: proxyRedis(t, "", server.Addr())}
		fc.Step = settings.Must[Step]("{at: 0s, kind: " + c.step + "}")
		if c.unreadable != "" {
			fc.targets.Keys.SetUnreadable(c.unreadable)
		}
		lookUp := func() string {
			return fmt.Sprint(resp.Do(t.Context(), fc.targets.Redis[0].Proxy.Addr(), "GET", "page:1"))
		}
		f, _ := fc.chosen()
		undo := must(f.apply(t.Context(), fc))
		during := lookUp()
		err := undo(t.Context())
		if after := lookUp(); !strings.HasPrefix(during, c.answer) || !strings.HasPrefix(after, "cached") {
			t.Errorf("%s: the lookup gave %q, and afterwards %q", c.step, during, after)
		}
		if (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s: got %v, want %q", c.step, err, c.problem)
		}
	}
}

func TestAlteringOnlyAHealthCheckIsNoEvidence(t *testing.T) {
	for _, step := range []string{
		"redis_miss, pattern: 'health*'", "redis_error, error: READONLY", "redis_error, commands: [ping]",
	} {
		server := miniredis.RunT(t)
		if err := server.Set("health", "ok"); err != nil {
			t.Fatal(err)
		}
		fc := faultContext{targets: proxyRedis(t, "", server.Addr())}
		fc.Step = settings.Must[Step]("{at: 0s, kind: " + step + "}")
		f, _ := fc.chosen()
		undo := must(f.apply(t.Context(), fc))
		for _, words := range []string{"PING", "SET health ok", "GET health", "GET page:1"} {
			_, _ = resp.Do(t.Context(), fc.targets.Redis[0].Proxy.Addr(), strings.Fields(words)...)
		}
		if err := undo(t.Context()); !strings.Contains(fmt.Sprint(err), onlyHealthChecks) {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestRefusalsThatWouldBreakTheProtocol(t *testing.T) {
	for _, r := range []Refusal{
		{Error: "ERR two\r\nlines"},
		{Error: "readonly"},
		{Error: "ERR", Commands: []string{"exec"}},
		{Error: "ERR", Commands: []string{"multi"}},
		{Error: "ERR", Commands: []string{"SELECT"}},
		{Error: "ERR", Commands: []string{"client list"}},
	} {
		if r.Check() == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
}
