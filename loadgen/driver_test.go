package loadgen

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/runtest"
	"github.com/cachedrill/cachedrill/record"
)

type driverFunc func(context.Context, *Pacer) error

func (f driverFunc) Drive(ctx context.Context, pacer *Pacer) error { return f(ctx, pacer) }

func TestADriverThatStopsEarlyFailsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quitter := driverFunc(func(context.Context, *Pacer) error { return nil })
		g := mustNew(t, evenPlan(10, time.Second))
		if err := g.Run(t.Context(), time.Now(), quitter, func(record.Interval) {}); err == nil {
			t.Error("the run ended without an error")
		}
	})
}

func TestWhatADriverReportsIsRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		driver := driverFunc(func(ctx context.Context, pacer *Pacer) error {
			pacer.Problemf("%d problem", 1)
			for ctx.Err() == nil {
				now := pacer.Now()
				for _, r := range pacer.Due(now, 1) {
					pacer.Sending(&r)
					pacer.CountPoolWait(&r, now)
					pacer.CountResend(&r, now)
					pacer.Report(&r, Result{Outcome: Failed, Cause: Reset, Reason: "why"}, now)
				}
				time.Sleep(pacer.NextWake(now) - now)
			}
			return nil
		})
		p := evenPlan(10, time.Second)
		p.Streams[0].Writes = 1
		g, writes := mustNew(t, p), 0
		g.BeforeWrite = func(int64) { writes++ }
		var tl runtest.Timeline
		if err := g.Run(t.Context(), time.Now(), driver, tl.Add); err != nil {
			t.Fatal(err)
		}
		tl.Expect(t, counts{record.Offered: 10, record.PoolWaits: 10, record.Resent: 10, record.Reset: 10})
		tl.ExpectCauses(t, map[string]int64{"why": 10})
		if writes != 10 || !slices.Equal(g.Problems(), []string{"1 problem"}) {
			t.Errorf("%d writes were announced; problems %q", writes, g.Problems())
		}
	})
}
