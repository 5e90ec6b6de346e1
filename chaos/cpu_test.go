package chaos

import (
	"context"
	"testing"
)

func (d *recorder) Squeeze(_ context.Context, keep float64) error { return d.note("keep %v", keep) }

func TestTheDeepestSqueezeInForceHolds(t *testing.T) {
	e, d := newEcho(t), newRecorder()
	e.targets.Database.Process, e.targets.Database.CPU = d, d
	deep, mild := e.apply(t, "kind: db_cpu"), e.apply(t, "kind: db_cpu, keep: 50%")
	deep()
	thaw := e.apply(t, "kind: db_freeze")
	mild() // a frozen server's limit waits for the thaw
	thaw()
	const want = "keep 0.25, keep 0.25, keep 0.5, keep 0.5, frozen true, frozen false, keep 1"
	if got := d.read(); got != want {
		t.Errorf("got %s", got)
	}
}
