package system

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
)

func TestOnlyARealDatabaseOfOursIsLimited(t *testing.T) {
	const theirs = "mysql://app@127.0.0.1:1/shop" // never dialled
	for _, c := range []struct{ db, yaml, want string }{
		{"embedded", "database: {cpu: 0.25}", "needs a real database"},
		{theirs, "database: {cpu: 0.25}", "never your own"},
		{theirs, "faults: [{at: 0s, kind: db_cpu}]", "that it started"},
		{"embedded", "expect: [{metric: db_cpu, below: 15%}]", "--db local or --db docker"},
	} {
		_, _, err := prepare(t, Options{Redis: "embedded", DB: c.db}, "duration: 1s\ntraffic: {t: {rate: 1}}\n"+c.yaml)
		if !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s: got %v, want %q", c.yaml, c.db, err, c.want)
		}
	}
}

func TestALimitThatDoesNotHoldIsNoticed(t *testing.T) {
	for cores, holds := range map[float64]bool{0.26: true, 1: false} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now().Add(-time.Second)
			check := limitCheck(func(context.Context) meter.Stats {
				elapsed := time.Since(began)
				return meter.Stats{CPU: time.Duration(cores * float64(elapsed)), CPUAllowed: elapsed / 4}
			})
			noError(t, check())
			time.Sleep(3 * time.Second)
			if err := check(); (err == nil) != holds {
				t.Errorf("%v cores of 0.25: %v", cores, err)
			}
		})
	}
}
