package loadgen

import (
	"errors"
	"io"
	"runtime"

	"github.com/cachedrill/cachedrill/loadgen/trace"
)

const (
	pageSize = 512
	// pagesAhead covers opening a timed trace again, which sorts its first
	// 100,000 requests, at a rate of a million a second.
	pagesAhead = 128
)

// A feed reads a trace on a goroutine of its own. Read by the pacer, each pause
// to sort or reopen it would be lag, and so part of the target's latency.
type feed struct {
	pages chan page
	stop  chan struct{}
}

// A page is some entries of a trace, and what was known once they were read.
type page struct {
	entries []trace.Entry
	last    bool  // of a pass over the file
	err     error // ends the feed

	skipped      int64 // unreadable lines of this pass so far
	firstSkipped string
}

// newFeed takes over a reader. With again, it goes on from the start of that
// source each time the file ends.
func newFeed(reader *trace.Reader, again *trace.Source) *feed {
	f := &feed{make(chan page, pagesAhead), make(chan struct{})}
	go func() {
		defer close(f.pages)
		for {
			whole, more := f.pass(reader)
			if !more || again == nil {
				return
			}
			for i := 0; whole != nil; i++ {
				if !f.send(whole[i%len(whole)]) {
					return
				}
			}
			var err error
			if reader, err = trace.Open(*again); err != nil {
				f.send(page{err: err})
				return
			}
		}
	}()
	return f
}

// pass sends a whole file and closes it. One that is no longer than the feed
// is returned too, since it need not be read again.
func (f *feed) pass(reader *trace.Reader) (whole []page, more bool) {
	defer reader.Close()
	for n := 1; ; n++ {
		p := readPage(reader)
		if whole = append(whole, p); n > pagesAhead {
			whole = nil
		}
		if more = f.send(p) && p.err == nil; !more || p.last {
			return whole, more
		}
		if len(f.pages) > pagesAhead/2 {
			runtime.Gosched() // on one core, the pacer should wait for no more than a page
		}
	}
}

func readPage(reader *trace.Reader) page {
	p := page{entries: make([]trace.Entry, 0, pageSize)}
	for len(p.entries) < pageSize && !p.last && p.err == nil {
		switch entry, err := reader.Next(); {
		case errors.Is(err, io.EOF):
			p.last = true
		case err != nil:
			p.err = err
		default:
			p.entries = append(p.entries, entry)
		}
	}
	p.skipped, p.firstSkipped = reader.Skipped()
	return p
}

func (f *feed) send(p page) bool {
	select {
	case f.pages <- p:
		return true
	case <-f.stop:
		return false
	}
}

// close returns once the file is closed.
func (f *feed) close() {
	close(f.stop)
	for range f.pages {
	}
}
