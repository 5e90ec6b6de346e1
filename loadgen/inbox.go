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
	answers [8]tray
	pacer   tray
	gaps    []gap         // guarded by pacer's lock
	paced   time.Duration // likewise; every request before it has been posted
	closed  atomic.Bool
}

type tray struct {
	sync.Mutex
	events []event
	spare  []event  // the recorder's
	_      [72]byte // keeps trays on cache lines of their own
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

// deliver empties the inbox into r, and returns the instant before which r now
// knows of every request.
func (in *inbox) deliver(r *recorder) time.Duration {
	in.pacer.Lock()
	gaps, paced := in.gaps, in.paced
	in.gaps = nil
	in.pacer.Unlock()
	for _, g := range gaps {
		r.addGap(g)
	}
	in.pacer.deliver(r)
	for i := range in.answers {
		in.answers[i].deliver(r)
	}
	return paced
}

func (t *tray) deliver(r *recorder) {
	t.Lock()
	events := t.events
	t.events = t.spare[:0]
	t.Unlock()
	for i := range events {
		r.add(&events[i])
	}
	t.spare = events
}

func (in *inbox) close() { in.closed.Store(true) }
