package runner_test

import (
	"math"
	"slices"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func TestRealProductPagesGiveRightAnswersUnderALimit(t *testing.T) {
	if local.FindDatabase() == "" {
		testenv.Missing(t, "no database server is installed")
	}
	d := newDrill(t)
	d.Redis, d.DB = "embedded", "local"
	w := d.run(verdict.Pass, `
data: {products: 50}
cache: {preload: none}
database: {cpu: 0.5, connections: 4}
expect: [{metric: availability, above: 99.99%}]
`, "traffic.shoppers.writes=20%", "traffic.scraper={rate: 20, keys: {absent: random}}")
	if w.Count(record.DBWrites) == 0 || w.Count(record.DBNotFound) == 0 || w.Count(record.OK) != 100 {
		t.Errorf("some kind of request is missing:\n%s", &d.log)
	}
	// A busy machine may miss a reading, but no reading may be wrong.
	if limit, ok := w.Value(record.DBCPULimit); ok && math.Abs(limit-0.5) > 0.25 {
		t.Errorf("the limit was %v", limit)
	}
	if d.rec.Environment.DBThrottle == "" {
		t.Error("the record does not say how the database was limited")
	}
}

func TestPoolsComparedUnderSignalsCarryANote(t *testing.T) {
	if local.FindDatabase() == "" {
		testenv.Missing(t, "no database server is installed")
	}
	d := newDrill(t)
	d.Redis, d.DB = "embedded", "local"
	d.run(verdict.Pass, `
data: {products: 50}
database: {cpu: 0.5, connections: 2}
db_server: {throttle: signals}
expect: [{metric: availability, above: 99%}]
variants: {few: {}, more: {database: {connections: 4}}}
`)
	if !slices.Contains(d.rec.Notes, system.SignalsHidePoolCost) {
		t.Errorf("the notes are %q", d.rec.Notes)
	}
}
