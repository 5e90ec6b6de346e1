package checker

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/target/catalog"
)

var tenProducts = catalog.Data{Products: 10, ValueSize: 128}

func TestCheckerLetsNoWrongAnswerThrough(t *testing.T) {
	c := New(tenProducts, false, nil)
	damaged := c.catalog.Product(1, 1)
	damaged.Body = damaged.Body[:100]
	for name, tc := range map[string]struct {
		id      int64
		product catalog.Product
		err     error
		want    loadgen.Outcome
	}{
		"the product":          {1, c.catalog.Product(1, 1), nil, loadgen.OK},
		"another product":      {1, c.catalog.Product(2, 1), nil, loadgen.Wrong},
		"a damaged page":       {1, damaged, nil, loadgen.Wrong},
		"a version never made": {1, c.catalog.Product(1, 2), nil, loadgen.Wrong},
		"an invented product":  {11, c.catalog.Product(11, 1), nil, loadgen.Wrong},
		"a false 404":          {1, catalog.Product{}, catalog.ErrNotFound, loadgen.Wrong},
		"a true 404":           {11, catalog.Product{}, catalog.ErrNotFound, loadgen.NotFound},
		"a placeholder":        {1, catalog.Product{ID: 1, Placeholder: true}, nil, loadgen.Degraded},
		"an error":             {1, catalog.Product{}, errors.New("down"), loadgen.Failed},
	} {
		if got := c.Judge(&loadgen.Request{ID: tc.id}, tc.product, tc.err); got.Outcome != tc.want {
			t.Errorf("%s: outcome %d, want %d", name, got.Outcome, tc.want)
		}
	}
}

func TestCheckerKnowsWhatTheWritesCanHaveMade(t *testing.T) {
	var g loadgen.Generator
	now := func() time.Duration { return time.Second }
	own, shared := New(tenProducts, true, now), New(tenProducts, true, now)
	own.CountWrites(&g)
	for _, id := range []int64{1, 1, 11} { // none is acknowledged, but each may have committed
		g.BeforeWrite(id)
	}
	for name, tc := range map[string]struct {
		id, version     int64
		write           bool
		wrong, anywhere bool // on our own service; and on one that others write to
	}{
		"before the writes":            {id: 1, version: 1},
		"after both":                   {id: 1, version: 3},
		"an insert":                    {id: 11, version: 1},
		"one more than was written":    {id: 1, version: 4, wrong: true},
		"a product never written":      {id: 2, version: 2, wrong: true},
		"a product never inserted":     {id: 12, version: 1, wrong: true},
		"version 0":                    {id: 12, version: 0, wrong: true, anywhere: true},
		"an ID that cannot be":         {id: -5, version: 1, wrong: true, anywhere: true},
		"a write that made no version": {id: 1, version: 1, write: true, wrong: true, anywhere: true},
	} {
		r, p := loadgen.Request{ID: tc.id, Write: tc.write}, own.catalog.Product(catalog.ID(tc.id), tc.version)
		if got := own.Judge(&r, p, nil).Outcome; (got == loadgen.Wrong) != tc.wrong {
			t.Errorf("%s, on the direct link: outcome %d", name, got)
		}
		if got := own.JudgeHTTP(r, 200, p.Body).Outcome; (got == loadgen.Wrong) != tc.wrong {
			t.Errorf("%s, over HTTP: outcome %d", name, got)
		}
		if got := shared.JudgeHTTP(r, 200, p.Body).Outcome; (got == loadgen.Wrong) != tc.anywhere {
			t.Errorf("%s, on a shared service: outcome %d", name, got)
		}
	}
}

func TestCheckerGoesByWritesAcknowledgedBeforeTheRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t0 := time.Now()
		c := New(tenProducts, true, func() time.Duration { return time.Since(t0) })
		const inserted, writes = 99, 3 * maxAcks
		for version := range int64(writes) { // version n is acknowledged at n seconds
			time.Sleep(time.Second)
			c.Judge(&loadgen.Request{ID: inserted, Write: true}, c.catalog.Product(inserted, version+1), nil)
		}
		read := func(version int64, at time.Duration) loadgen.Result {
			if version == 0 {
				return c.Judge(&loadgen.Request{ID: inserted, At: at}, catalog.Product{}, catalog.ErrNotFound)
			}
			return c.Judge(&loadgen.Request{ID: inserted, At: at}, c.catalog.Product(inserted, version), nil)
		}
		last := writes * time.Second
		for name, tc := range map[string][2]loadgen.Result{
			"404 during the insert":  {read(0, time.Second/2), {Outcome: loadgen.NotFound}},
			"404 after it":           {read(0, 2*time.Second), {Outcome: loadgen.Wrong}},
			"old during a write":     {read(writes-1, last-1), {}},
			"old after it":           {read(writes-1, last+7), {Stale: 7}},
			"older, since the first": {read(writes-3, last), {Stale: 2 * time.Second}},
			"the latest, much later": {read(writes, 2*last), {}},
		} {
			if tc[0] != tc[1] {
				t.Errorf("%s: got %+v, want %+v", name, tc[0], tc[1])
			}
		}
	})
}
