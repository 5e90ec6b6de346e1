package system

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

func TestARuleOnAFigureThatRedisDoesNotGiveIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		rule    string
		missed  int // readings before the first that is answered
		refused bool
	}{
		"it is given":               {rule: "expect: [{metric: redis_commands, below: 9}]"},
		"it is given by a busy one": {rule: "expect: [{metric: redis_commands, below: 9}]", missed: 5},
		"only others are given":     {rule: "expect: [{metric: redis_evicted, below: 9}]", refused: true},
		"INFO is denied":            {rule: "abort: [{metric: redis_commands, above: 9}]", missed: 1000, refused: true},
		"but no rule depends on it": {missed: 1000},
	} {
		document, err := scenarios.Parse("s.yaml", t.TempDir(), []byte("duration: 1s\ntraffic: {a: {rate: 9}}\n"+c.rule))
		if err != nil {
			t.Fatal(err)
		}
		s, err := document.Resolve(scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			readings := 0
			r := reference{base: newBase(nil, s, s.Variants[0])}
			err := r.checkRedisFigures(t.Context(), func(context.Context) meter.Stats {
				readings++
				if readings <= c.missed {
					return meter.Stats{}
				}
				return meter.Stats{Counts: map[record.Metric]int64{record.RedisCommands: 0}}
			})
			if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "permission to run INFO") {
				t.Errorf("%s: got %v, want refused: %t", name, err, c.refused)
			}
		})
	}
}

func TestMessagesCanBeLostOnlyWhereThereAreWrites(t *testing.T) {
	for writes, want := range map[string]bool{"0%": false, "1%": true} {
		yaml := "{duration: 1s, service: {instances: 2}, traffic: {a: {rate: 9, writes: " + writes + "}}}"
		document, err := scenarios.Parse("s.yaml", ".", []byte(yaml))
		noError(t, err)
		s, err := document.Resolve(scenarios.Options{})
		noError(t, err)
		b := newBase(nil, s, s.Variants[0])
		if got := b.withAdminFaults(chaos.Abilities{}).Messages; got != want {
			t.Errorf("with %s of writes, there are messages to lose: %t", writes, got)
		}
	}
}
