package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// directBatch is the most requests that one Send carries.
const directBatch = 512

// Run offers the load to link. Start is t=0, and settling runs before it. Each
// interval is passed to closed, in order, on the caller's goroutine. Run
// returns once the last has been or, with ctx's error, as soon as ctx ends.
// The open intervals are then closed with what is known: the last is cut short,
// and requests still within their timeout are unfinished.
func (g *Generator) Run(ctx context.Context, start time.Time, link Link, closed func(record.Interval)) error {
	return g.run(ctx, start, closed, func(ctx context.Context, p *pacer) error {
		alarm, err := newAlarm()
		if err != nil {
			return err
		}
		defer alarm.close()
		d := &direct{pacer: p, link: link}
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
	})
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

// direct paces a link within the process.
type direct struct {
	wake  atomic.Int64 // when the next turn is due
	turns sync.Mutex   // guards the rest
	pacer *pacer
	link  Link
}

// turn sends what is due, unless another goroutine is doing so.
func (d *direct) turn() bool {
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
