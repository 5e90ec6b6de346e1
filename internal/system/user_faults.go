package system

import (
	"context"
	"errors"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// Enable implements chaos.Service. It is never called: the fault is refused before any load.
func (*userService) Enable(context.Context, string) error { return errors.ErrUnsupported }

// Restart implements chaos.Service. The time to stop counts towards down.
func (u *userService) Restart(ctx context.Context, down time.Duration) error {
	startAt := time.Now().Add(down)
	// What the old process has counted since the last interval must be read before it is gone.
	if u.processes != nil {
		u.readProcesses(ctx)
	}
	if u.scraper != nil {
		done := u.scraper.WatchRestart(u.outlivesMetrics(context.WithoutCancel(ctx), u.child.Load()))
		defer done()
	}
	// If the run ends meanwhile, Close waits for this call of stopService.
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		u.stopService()
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
	}
	if !lifecycle.Sleep(ctx, time.Until(startAt)) {
		return ctx.Err()
	}
	return u.startService(ctx)
}
