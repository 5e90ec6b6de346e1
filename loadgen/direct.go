package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// directBatch is the most requests that one Send carries.
const directBatch = 512

// Direct returns the driver of a service in this process.
func Direct(link Link) *DirectDriver { return &DirectDriver{link: link} }

func (d *DirectDriver) Drive(ctx context.Context, p *Pacer) error {
	alarm, err := newAlarm()
	if err != nil {
		return err
	}
	defer alarm.close()
	g := p.g
	d.pacer = p
	g.direct.Store(d)
	for ctx.Err() == nil {
		pause := batchGap
		if d.turn() {
			pause = time.Duration(d.wake.Load()) - g.Now()
		}
		if pause > 0 {
			alarm.set(pause)
			time.Sleep(pause)
		}
	}
	g.direct.Store(nil)
	d.turns.Lock() // for good: nothing is sent from here on
	return nil
}

// Done reports what became of an attempt, at most once. It may be called from
// any goroutine, and is harmless after Run has returned.
func (g *Generator) Done(r Request, result Result) {
	now := g.Now()
	g.inbox.post(g.conclude(&r, result, now))
	// When the service has every core, the pacer's goroutine may wait its turn
	// behind thousands. Whoever is running and sees it overdue stands in for it.
	if d := g.direct.Load(); d != nil && now > time.Duration(d.wake.Load())+batchGap {
		d.turn()
	}
}

// Done reports what became of an attempt.
func (d *DirectDriver) Done(r Request, result Result) { d.pacer.g.Done(r, result) }

// A DirectDriver paces a link within the process.
type DirectDriver struct {
	wake  atomic.Int64 // when the next turn is due
	turns sync.Mutex   // guards the rest
	pacer *Pacer
	link  Link
}

// turn sends what is due, unless another goroutine is doing so.
func (d *DirectDriver) turn() bool {
	if !d.turns.TryLock() {
		return false
	}
	defer d.turns.Unlock()
	now := d.pacer.g.Now()
	batch := d.pacer.due(now, directBatch)
	wake := d.pacer.wake(now)
	if len(batch) < directBatch {
		wake = max(wake, now+batchGap)
	}
	d.wake.Store(int64(wake))
	for i := range batch {
		d.pacer.g.announce(&batch[i])
	}
	if len(batch) > 0 {
		d.link.Send(batch)
	}
	return true
}
