package chaos

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

// slowStarter is a service that takes a second to start, and notes when it was down.
type slowStarter struct {
	Service
	t0    time.Time
	downs []string
}

func (s *slowStarter) Restart(_ context.Context, down time.Duration) error {
	from := time.Since(s.t0)
	s.downs = append(s.downs, fmt.Sprint(from, "-", from+down))
	time.Sleep(down + time.Second)
	return nil
}

func TestOverlappingRestartsActAsOne(t *testing.T) {
	for name, c := range map[string]struct{ steps, downs, ends string }{
		"one inside another": {"[{at: 1s, for: 3s}, {at: 2s, for: 1s}]", "[1s-4s]", "[5s 5s]"},
		"a chain":            {"[{at: 4s, for: 2s}, {at: 1s, for: 2s}, {at: 2s, for: 2s}]", "[1s-6s]", "[7s 7s 7s]"},
		"while it starts":    {"[{at: 1s}, {at: 1500ms}]", "[1s-1s]", "[2s 2s]"},
		"past its start":     {"[{at: 1s}, {at: 1500ms, for: 2s}]", "[1s-1s 2s-3.5s]", "[2s 4.5s]"},
		"apart":              {"[{at: 1s}, {at: 5s, for: 1s}]", "[1s-1s 5s-6s]", "[2s 7s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				service := &slowStarter{t0: time.Now()}
				var ends []time.Duration
				Timeline{
					Steps:   settings.Must[[]Step](strings.ReplaceAll(c.steps, "}", ", kind: service_restart}")),
					Targets: &Targets{Service: service},
					Ended:   func(f record.Fault) { ends = append(ends, f.Until) },
				}.Play(t.Context(), service.t0)
				if fmt.Sprint(service.downs) != c.downs || fmt.Sprint(ends) != c.ends {
					t.Errorf("down %v, ended %v; want %s and %s", service.downs, ends, c.downs, c.ends)
				}
			})
		})
	}
}

func TestASlowListenerDelaysNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &slowStarter{t0: time.Now()}
		var started []time.Duration
		Timeline{
			Steps:   settings.Must[[]Step]("[{at: 1s, kind: service_restart}, {at: 5s, kind: service_restart}]"),
			Targets: &Targets{Service: service},
			Started: func(f record.Fault) {
				started = append(started, f.At)
				time.Sleep(time.Hour)
			},
		}.Play(t.Context(), service.t0)
		if fmt.Sprint(started, service.downs) != "[1s 5s] [1s-1s 5s-5s]" {
			t.Error(started, service.downs)
		}
	})
}
