package loadgen

import (
	"sync"
	"sync/atomic"
	"time"
)

// An event is one thing that happened to a request.
type event struct {
	at, now time.Duration // when it was scheduled, and when this happened
	result  Result
	stream  int32
	kind    eventKind
	write   bool
}

type eventKind uint8

const (
	offered    eventKind = iota
	ended                // the request has its result
	superseded           // an attempt ended, but a retry decides the request
	retried
	resent // on another connection, as the same attempt
	waited // for a connection
)

// A gap is a stream's requests of one interval that were never sent.
type gap struct {
	stream           int
	at               time.Duration
	requests, writes int64
}

// An inbox carries events to the recorder. It has several trays, and a sender
// takes any that is free: with one lock, the thread that holds it being
// descheduled would park thousands of a service's goroutines behind it.
type inbox struct {
	answers       [8]tray
	pacer         tray
	gaps          []gap         // guarded by pacer's lock
	paced         time.Duration // likewise; every request before it has been posted
	collectedGaps []gap         // the recorder's
	closed        atomic.Bool
}

type tray struct {
	sync.Mutex
	events    []event
	collected []event  // the recorder's
	_         [72]byte // keeps trays on cache lines of their own
}

func (in *inbox) post(e event) {
	if in.closed.Load() {
		return
	}
	i := 0
	for ; !in.answers[i].TryLock(); i++ {
		if i == len(in.answers)-1 {
			in.answers[i].Lock()
			break
		}
	}
	t := &in.answers[i]
	t.events = append(t.events, e)
	t.Unlock()
}

func (in *inbox) postAll(events []event, paced time.Duration) {
	in.pacer.Lock()
	defer in.pacer.Unlock()
	in.pacer.events, in.paced = append(in.pacer.events, events...), paced
}

func (in *inbox) postGap(g gap) {
	in.pacer.Lock()
	defer in.pacer.Unlock()
	in.gaps = append(in.gaps, g)
}

// collect empties the inbox, and returns the instant before which every request
// has now been collected. The answers are taken first, so that none is collected
// without its request.
func (in *inbox) collect() time.Duration {
	for i := range in.answers {
		in.answers[i].collect()
	}
	in.pacer.Lock()
	paced := in.paced
	in.collectedGaps, in.gaps = in.gaps, nil
	in.pacer.Unlock()
	in.pacer.collect()
	return paced
}

func (t *tray) collect() {
	t.Lock()
	defer t.Unlock()
	t.collected, t.events = t.events, t.collected[:0]
}

// deliver gives r what was last collected.
func (in *inbox) deliver(r *recorder) {
	for _, g := range in.collectedGaps {
		r.addGap(g)
	}
	in.pacer.deliver(r)
	for i := range in.answers {
		in.answers[i].deliver(r)
	}
}

func (t *tray) deliver(r *recorder) {
	for i := range t.collected {
		r.add(&t.collected[i])
	}
}

func (in *inbox) close() { in.closed.Store(true) }
