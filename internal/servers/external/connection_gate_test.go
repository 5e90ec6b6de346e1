package external

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGrowingPoolStopsShortOfTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		others, dials, want int
		lingering           int // closed by a fault, and counted for a moment more
	}{
		"it fits":                     {others: 10, dials: 80, want: 80},
		"others took its room":        {others: 60, dials: 80, want: 35},
		"it reconnects after a reset": {others: 10, dials: 80, want: 80, lingering: 80},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, opened := time.Now(), 0
				var stopped error
				gate := &connectionGate{stop: func(err error) { stopped = err }}
				gate.read = func(context.Context) ([]connectionLimit, error) {
					inUse := c.others + opened
					if time.Since(began) < 50*time.Millisecond {
						inUse += c.lingering
					}
					return []connectionLimit{{name: "max_connections", limit: 100, inUse: inUse}}, nil
				}
				for range c.dials {
					if done, err := gate.admit(); err == nil {
						opened++
						time.AfterFunc(time.Millisecond, done)
					}
				}
				if opened != c.want || (stopped != nil) != (c.want < c.dials) {
					t.Errorf("opened %d, want %d; stopped: %v", opened, c.want, stopped)
				}
				gate.logins.Wait()
			})
		})
	}
}
