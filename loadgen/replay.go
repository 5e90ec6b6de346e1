package loadgen

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/record"
)

// A replay streams one shard's entries of a trace. Of n shards, each takes every nth entry.
type replay struct {
	stream      Stream
	keyspace    int64
	shard       record.Shard
	from, until time.Duration

	prefetcher  *prefetcher
	page        page          // with the entries not yet taken
	mostSkipped page          // the one that knew of most unreadable lines
	paths       bool          // the keys are URL paths
	read        int64         // entries so far, of all shards
	loops       int           // how many times the trace has started again
	firstAt     time.Duration // the recorded time of the first entry
	latest      time.Duration // the latest instant given; a log may be a little out of order, but a schedule may not
	ranOut      bool          // the recorded timing ended before the stream did
}

func openReplay(p Plan, s Stream) (*replay, error) {
	source := s.Keys.Trace
	reader, err := trace.Open(*source)
	if err != nil {
		return nil, err
	}
	if s.Recorded() {
		if !reader.Timed() {
			reader.Close()
			return nil, fmt.Errorf("%s holds no times to replay it by; give the stream a rate", source.File)
		}
		source = nil // it is played once
	}
	r := &replay{stream: s, keyspace: p.Keyspace, shard: p.Shard, paths: reader.Paths()}
	r.from, r.until = p.span(s)
	r.prefetcher, r.latest = newPrefetcher(reader, source), r.from
	if ok := r.loadPage(); !ok { // trace.Open refuses an empty trace, so this is an error
		r.prefetcher.close()
		return nil, r.page.err
	}
	r.firstAt = r.page.entries[0].At
	return r, nil
}

// loadPage finds a page that has entries left, if there is one.
func (r *replay) loadPage() bool {
	for len(r.page.entries) == 0 {
		next, more := <-r.prefetcher.pages
		if !more {
			return false
		}
		if r.page.last {
			r.loops++
		}
		r.page = next
		if next.skipped > r.mostSkipped.skipped {
			r.mostSkipped = next
		}
	}
	return true
}

// err is why the trace could not be read as far as the replay went.
func (r *replay) err() error {
	if len(r.page.entries) > 0 {
		return nil
	}
	return r.page.err
}

// next fills in the key of this shard's next entry, and returns its time.
func (r *replay) next(request *Request) (at time.Duration, ok bool) {
	for r.loadPage() {
		entry := &r.page.entries[0]
		mine := r.read%int64(r.shard.Count) == int64(r.shard.Index)
		r.page.entries = r.page.entries[1:]
		r.read++
		if mine {
			request.ID, request.Key, request.Write = IDOf(entry.Key, r.keyspace), entry.Key, entry.Write
			request.Method = entry.Method
			return entry.At, true
		}
	}
	return 0, false
}

// nextTimed is next for a trace at its recorded timing. It fills in the instant too.
func (r *replay) nextTimed(request *Request) bool {
	at, ok := r.next(request)
	offset := float64(at-r.firstAt) / cmp.Or(r.stream.Keys.Speed, 1)
	r.ranOut = !ok
	if r.ranOut || offset >= float64(r.until-r.from) {
		return false
	}
	r.latest = max(r.latest, r.from+time.Duration(offset))
	request.At = r.latest
	return true
}

// addNotes says where the replay differed from its trace.
func (r *replay) addNotes(pacer *Pacer) {
	name := r.stream.Name
	if p := r.mostSkipped; p.skipped > 0 {
		pacer.Notef("Traffic %s: %d unreadable lines of its trace were skipped. The first: %s",
			name, p.skipped, p.firstSkipped)
	}
	if r.loops > 0 {
		pacer.Notef("Traffic %s reached the end of its trace and started it again (%d times), "+
			"so its keys repeat more than they did when recorded.", name, r.loops)
	}
	if r.ranOut && r.until-r.latest > time.Second {
		pacer.Notef("Traffic %s reached the end of its trace at %v and sent nothing after.",
			name, r.latest.Round(time.Millisecond))
	}
}

// busiestSecond counts the requests in the busiest second of a stream at its
// recorded timing. New is what reports a trace that cannot be read.
func (p Plan) busiestSecond(s Stream) float64 {
	p.Shard = record.Shard{Count: 1}
	if s.Keys.Trace == nil {
		return 0
	}
	r, err := openReplay(p, s)
	if err != nil {
		return 0
	}
	defer r.prefetcher.close()
	var peak, count float64
	second := r.from
	var request Request
	for r.nextTimed(&request) {
		if request.At >= second+time.Second {
			second, count = request.At, 0
		}
		count++
		peak = max(peak, count)
	}
	return peak
}
