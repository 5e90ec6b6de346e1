package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/alarm"
)

// directBatch is the most requests that one Send carries.
const directBatch = 512

// A Link carries requests to a service in this process, which reports each to [DirectDriver.Done].
type Link interface {
	// Send must not block, nor keep the slice. Calls never overlap, but one may come from within Done: do not call
	// Done while holding a lock that Send takes.
	Send([]Request)
}

// A DirectDriver drives a service in this process, for one run.
type DirectDriver struct {
	link     Link
	pacer    *Pacer
	sending  sync.Mutex   // held by the goroutine that is in sendDue
	nextWake atomic.Int64 // when sendDue should next run
}

// Direct returns the driver of a service in this process.
func Direct(link Link) *DirectDriver { return &DirectDriver{link: link} }

// Drive implements [Driver].
func (d *DirectDriver) Drive(ctx context.Context, pacer *Pacer) error {
	wakeUp, err := alarm.New()
	if err != nil {
		return err
	}
	defer wakeUp.Close()
	d.pacer = pacer
	for ctx.Err() == nil {
		pause := BatchGap
		if ran := d.sendDue(); ran {
			pause = time.Duration(d.nextWake.Load()) - pacer.Now()
		}
		if pause > 0 {
			wakeUp.Set(pause)
			time.Sleep(pause)
		}
	}
	d.sending.Lock() // never unlocked, so that a late Done sends nothing
	return nil
}

// Done reports what became of an attempt, at most once. It may be called from any goroutine, and is harmless after
// the run.
func (d *DirectDriver) Done(r Request, result Result) {
	now := d.pacer.Now()
	d.pacer.Report(&r, result, now)
	// When the service has every core, Drive's goroutine may be queued behind thousands of others. So a goroutine
	// that is running and sees it overdue sends in its place.
	if now > time.Duration(d.nextWake.Load())+BatchGap {
		d.sendDue()
	}
}

// sendDue sends the requests that are due. It returns false at once if another goroutine is doing so.
func (d *DirectDriver) sendDue() (ran bool) {
	if !d.sending.TryLock() {
		return false
	}
	defer d.sending.Unlock()
	now := d.pacer.Now()
	batch := d.pacer.Due(now, directBatch)
	wake := d.pacer.NextWake(now)
	if len(batch) < directBatch {
		wake = max(wake, now+BatchGap)
	}
	d.nextWake.Store(int64(wake))
	for i := range batch {
		d.pacer.Sending(&batch[i])
	}
	if len(batch) > 0 {
		d.link.Send(batch)
	}
	return true
}
