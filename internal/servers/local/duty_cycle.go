package local

import (
	"context"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

const (
	// dutyPeriod is about how often a busy child is stopped. Each stop wakes every one of its
	// threads, at its own expense, so a shorter period would eat its allowance.
	dutyPeriod = 100 * time.Millisecond
	// dutyStep is how often its processor time is read.
	dutyStep = 4 * time.Millisecond
)

// A DutyCycle is a machine.Throttle that needs no privileges: it stops the child with SIGSTOP when
// that has used its allowance, and lets it go on with SIGCONT. The zero value is ready.
//
// It is a token bucket of processor time. What the child takes beyond its allowance, because we looked
// late, is a debt that the next stop repays. So the mean is right even on a busy machine.
//
// The child is never left stopped. Lift lets it go on, and if we are killed its watchdog's SIGKILL
// ends it, stopped or not.
type DutyCycle struct {
	child machine.Child
	cores atomic.Uint64 // the bits of a float64
	stop  func()        // nil while there is no limit
}

// Limit implements machine.Throttle, for a child that Spawn started.
func (d *DutyCycle) Limit(ctx context.Context, child machine.Child, cores float64) error {
	d.cores.Store(math.Float64bits(cores))
	if d.stop != nil && child == d.child {
		return nil
	}
	d.end()
	p := child.(*Process)
	used, err := p.CPUTime(ctx)
	if err != nil {
		return err
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.run(running, p, used)
	}()
	d.child = child
	d.stop = func() {
		cancel()
		<-done
	}
	return nil
}

// run ignores the errors of signals and readings, which fail only once the child has ended.
func (d *DutyCycle) run(ctx context.Context, p *Process, used time.Duration) {
	stopped := false
	setStopped := func(stop bool) {
		if stop && !stopped {
			_ = p.Signal(ctx, syscall.SIGSTOP)
		} else if !stop && stopped {
			_ = p.Signal(ctx, syscall.SIGCONT)
		}
		stopped = stop
	}
	defer setStopped(false)

	steps := time.NewTicker(dutyStep)
	defer steps.Stop()
	var balance float64 // seconds of processor time
	last := time.Now()
	for {
		select {
		case <-steps.C:
		case <-ctx.Done():
			return
		case <-p.Exited():
			return
		}
		now, cores := time.Now(), math.Float64frombits(d.cores.Load())
		balance += cores * now.Sub(last).Seconds()
		last = now
		if total, err := p.CPUTime(ctx); err == nil {
			balance -= (total - used).Seconds()
			used = total
		}
		// The bucket holds more than one period's allowance, so that a late SIGCONT costs the child nothing.
		allowance := cores * dutyPeriod.Seconds()
		balance = min(balance, 2*allowance)
		setStopped(balance < 0 || stopped && balance < allowance)
	}
}

// Lift implements machine.Throttle.
func (d *DutyCycle) Lift(context.Context) error {
	d.end()
	return nil
}

// Close implements machine.Throttle.
func (d *DutyCycle) Close(ctx context.Context) error { return d.Lift(ctx) }

func (d *DutyCycle) end() {
	if d.stop != nil {
		d.stop()
		d.stop = nil
	}
}
