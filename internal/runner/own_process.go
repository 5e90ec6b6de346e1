package runner

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/servers"
)

// shownLines is how much of a failed program's output is shown.
const shownLines = 10

func (o *ownService) reset(ctx context.Context) error {
	if len(o.resetCommand) == 0 {
		return nil
	}
	if err := o.runToEnd(ctx, o.resetCommand, "start_timeout", o.StartTimeout); err != nil {
		return fmt.Errorf("target.reset: %w", err)
	}
	return nil
}

// runToEnd runs a program that must succeed within the limit of that name.
func (o *ownService) runToEnd(ctx context.Context, argv []string, setting string, limit time.Duration) error {
	child, err := servers.Spawn(argv, o.env, o.dir)
	if err != nil {
		return err
	}
	defer child.Stop()
	select {
	case <-child.Exited():
		err = child.Err()
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(limit):
		err = fmt.Errorf("not done within %s, %v", setting, limit)
	}
	if err != nil {
		return fmt.Errorf("%w; its last output: %q", err, o.output.LastLines(child.Tail(), shownLines))
	}
	return nil
}

// start runs the command, if there is one, and waits until the service is ready.
func (o *ownService) start(ctx context.Context) error {
	if len(o.command) == 0 && o.ready == "" {
		return o.reach(ctx)
	}
	if len(o.command) > 0 {
		if o.reach(ctx) == nil {
			return fmt.Errorf("something listens at %s before target.command has run, and would be drilled in its place", o.base.Host)
		}
		child, err := servers.Spawn(o.command, o.env, o.dir)
		if err != nil {
			return fmt.Errorf("target.command: %w", err)
		}
		o.child.Store(child)
		if len(o.stopCommand) > 0 {
			if o.stopGuard, err = deadman.Arm(o.stopCommand, o.env, o.dir, o.StopTimeout); err != nil {
				return fmt.Errorf("target.stop: %w", err)
			}
		}
	}
	waiting, cancel := context.WithTimeout(ctx, o.StartTimeout)
	defer cancel()
	for {
		err := o.probeReady(waiting)
		if dead := o.alive(); err == nil || dead != nil {
			return dead
		}
		if !sleep(waiting, 25*time.Millisecond) {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service was not ready within start_timeout, %v: %w", o.StartTimeout, err))
		}
	}
}

// stop ends the service, if we started it: by its stop command, then SIGTERM,
// and SIGKILL once stop_timeout is up. No signal to us cuts this short, or what
// the command started elsewhere, such as containers, would be left running.
func (o *ownService) stop() {
	o.stopping.Lock()
	defer o.stopping.Unlock()
	child := o.child.Swap(nil)
	if child == nil {
		return
	}
	deadline := time.Now().Add(o.StopTimeout)
	if len(o.stopCommand) > 0 {
		if err := o.runToEnd(context.Background(), o.stopCommand, "stop_timeout", o.StopTimeout); err != nil {
			o.warn(fmt.Errorf("target.stop: %w", err))
		}
		o.stopGuard.Disarm()
	}
	if !child.StopWithin(time.Until(deadline)) {
		o.warn(fmt.Errorf("the service did not stop within stop_timeout, %v, and was killed", o.StopTimeout))
	}
}

// alive reports a command that has ended without being asked to.
func (o *ownService) alive() error {
	child := o.child.Load()
	if child == nil {
		return nil
	}
	err := exited("target.command", child, o.output)
	if o.child.Load() != child {
		return nil // a restart stopped it just now
	}
	return err
}

func (o *ownService) pid() int {
	if child := o.child.Load(); child != nil {
		return child.Pid()
	}
	return -1
}

// Restart implements chaos.Service. The time to stop counts towards down.
func (o *ownService) Restart(ctx context.Context, down time.Duration) error {
	startAt := time.Now().Add(down)
	for _, watch := range o.restartWatchers {
		done := watch()
		defer done()
	}
	// If the run ends meanwhile, the stage's own call of stop waits for this one.
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		o.stop()
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
	}
	if !sleep(ctx, time.Until(startAt)) {
		return ctx.Err()
	}
	return o.start(ctx)
}
