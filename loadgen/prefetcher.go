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

// A prefetcher reads a trace on a goroutine of its own. If the pacer read it, each pause
// to sort or reopen it would be lag, and so part of the target's latency.
type prefetcher struct {
	pages chan page
	stop  chan struct{}
}

// A page is some entries of a trace, and what was known once they were read.
type page struct {
	entries []trace.Entry
	last    bool  // of a pass over the file
	err     error // ends the prefetcher

	skipped      int64 // unreadable lines of this pass so far
	firstSkipped string
}

// newPrefetcher takes over a reader. If loop is not nil, it starts that source again each time the file ends.
func newPrefetcher(reader *trace.Reader, loop *trace.Source) *prefetcher {
	f := &prefetcher{make(chan page, pagesAhead), make(chan struct{})}
	go f.run(reader, loop)
	return f
}

func (f *prefetcher) run(reader *trace.Reader, loop *trace.Source) {
	defer close(f.pages)
	for {
		cached, ok := f.sendFile(reader)
		if !ok || loop == nil {
			return
		}
		for i := 0; cached != nil; i++ { // a short file is repeated from memory
			if sent := f.send(cached[i%len(cached)]); !sent {
				return
			}
		}
		var err error
		reader, err = trace.Open(*loop)
		if err != nil {
			f.send(page{err: err})
			return
		}
	}
}

// sendFile sends every page of a file, closes it, and reports whether it got to the end. It also returns the pages
// if there are at most pagesAhead.
func (f *prefetcher) sendFile(reader *trace.Reader) (cached []page, ok bool) {
	defer reader.Close()
	for n := 1; ; n++ {
		p := readPage(reader)
		cached = append(cached, p)
		if n > pagesAhead {
			cached = nil
		}
		if sent := f.send(p); !sent || p.err != nil {
			return nil, false
		}
		if p.last {
			return cached, true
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

// send returns false if the prefetcher has been closed.
func (f *prefetcher) send(p page) bool {
	select {
	case f.pages <- p:
		return true
	case <-f.stop:
		return false
	}
}

// close returns once the file is closed.
func (f *prefetcher) close() {
	close(f.stop)
	for range f.pages {
	}
}
