package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/record"
)

func play(ctx context.Context, targets *Targets, yaml string) (faults []record.Fault) {
	ended := func(f record.Fault) { faults = append(faults, f) }
	Timeline{Steps: settings.Must[[]Step](yaml), Targets: targets, Ended: ended}.Play(ctx, time.Now())
	return faults
}

// A recorder is a service and a process that note what is done to them.
type recorder struct {
	entries chan string
	stuck   chan struct{}
}

func newRecorder() *recorder {
	return &recorder{entries: make(chan string, 100), stuck: make(chan struct{})}
}

func (d *recorder) note(format string, args ...any) error {
	d.entries <- fmt.Sprintf(format, args...)
	return nil
}

func (d *recorder) read() string {
	var entries []string
	for len(d.entries) > 0 {
		entries = append(entries, <-d.entries)
	}
	return strings.Join(entries, ", ")
}

func (d *recorder) Expire(_ context.Context, ids []string) error {
	return d.note("expire %v", must(ProductIDs(ids)))
}

func (d *recorder) Enable(_ context.Context, name string) error {
	switch name {
	case "broken":
		return errors.New("no such thing")
	case "stuck":
		<-d.stuck
	}
	return d.note("enable %s", name)
}

func (d *recorder) Restart(ctx context.Context, down time.Duration) error {
	sleepUntil(ctx, time.Now().Add(down+time.Second))
	return ctx.Err()
}

func (d *recorder) Kill(context.Context) error              { return d.note("kill") }
func (d *recorder) Start(context.Context) error             { return d.note("start") }
func (d *recorder) Freeze(_ context.Context, on bool) error { return d.note("frozen %t", on) }

func TestTimeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newRecorder()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		got := play(ctx, &Targets{Service: d, Redis: []*Node{{Name: "primary", Process: d}}}, `
- {at: 2s, kind: expire, ids: [1, 2, 3]}
- {at: 1s, kind: expire, ids: [7], name: hot}
- {at: 3s, kind: enable, mitigation: bloom}
- {at: 4s, for: 2s, kind: service_restart}
- {at: 8s, kind: enable, mitigation: broken}
- {at: 9s, kind: redis_freeze, node: primary}
- {at: 10s, for: 1s, kind: redis_freeze}
- {at: 21s, kind: flush}`)
		const s = time.Second
		want := []record.Fault{
			{Kind: "expire", Name: "hot", Label: "Key expired", Planned: s, At: s, Until: s},
			{Kind: "expire", Label: "3 keys expired", Planned: 2 * s, At: 2 * s, Until: 2 * s},
			{Kind: "enable", Label: "bloom enabled", Planned: 3 * s, At: 3 * s, Until: 3 * s},
			{Kind: "service_restart", Label: "Service restarted", Planned: 4 * s, At: 4 * s, Until: 7 * s},
			{
				Kind: "enable", Label: "broken enabled", Planned: 8 * s, At: 8 * s, Until: 8 * s,
				Error: "could not be applied: no such thing",
			},
			{Kind: "redis_freeze", Label: "Redis frozen", Planned: 10 * s, At: 10 * s, Until: 11 * s},
			{Kind: "redis_freeze", Label: "Redis primary frozen", Planned: 9 * s, At: 9 * s, Until: 20 * s},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		if got, want := d.read(), "expire [7], expire [1 2 3], enable bloom, frozen true, frozen false"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAStuckFaultDoesNotHangTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newRecorder()
		defer close(d.stuck)
		f := play(t.Context(), &Targets{Service: d}, "[{at: 1s, kind: enable, mitigation: stuck}]")[0]
		if !strings.Contains(f.Error, "no answer after") {
			t.Errorf("%+v", f)
		}
	})
}

func TestKillsAndFreezesOverlap(t *testing.T) {
	e, d := newEcho(t), newRecorder()
	e.targets.Redis[0].Process = d
	thaw := e.apply(t, "kind: redis_freeze")
	first, second := e.apply(t, "kind: redis_kill"), e.apply(t, "kind: db_kill")
	first()
	if got := d.read(); got != "frozen true, kill" {
		t.Errorf("with one kill left: %s", got)
	}
	second()
	thaw()
	if got := d.read(); got != "start, frozen true, frozen false" {
		t.Errorf("afterwards: %s", got)
	}
	e.dial(t)
}

// A command would wait for the thaw, while the record said that the fault had acted.
func TestACommandForAFrozenRedisIsAnError(t *testing.T) {
	for _, kind := range []string{"flush", "redis_memory", "redis_memory, maxmemory: 10MiB", "redis_block"} {
		synctest.Test(t, func(t *testing.T) {
			targets := &Targets{Redis: []*Node{{Name: "primary", Process: newRecorder()}}}
			steps := "[{at: 1s, for: 2s, kind: redis_freeze}, {at: 2s, kind: " + kind + "}]"
			if first := play(t.Context(), targets, steps)[0]; !strings.Contains(first.Error, "frozen") {
				t.Errorf("%s: got %+v, want an error", kind, first)
			}
		})
	}
}
