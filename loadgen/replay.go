package loadgen

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/record"
)

// A replay streams one shard's entries of a trace: every nth.
type replay struct {
	stream      Stream
	keyspace    int64
	shard       record.Shard
	from, until time.Duration

	feed   *feed
	page   page // with the entries not yet taken
	worst  page // the one that knew of most unreadable lines
	paths  bool // the keys are URL paths
	read   int64
	loops  int
	origin time.Duration // of the first entry
	latest time.Duration // a log is not quite in order; a schedule must be
	ranOut bool          // the recorded timing ended before the stream did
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
		source = nil
	}
	r := &replay{stream: s, keyspace: p.Keyspace, shard: p.Shard, paths: reader.Paths()}
	r.from, r.until = p.span(s)
	r.feed, r.latest = newFeed(reader, source), r.from
	if !r.turn() { // trace.Open refuses an empty trace, so this is an error
		r.feed.close()
		return nil, r.page.err
	}
	r.origin = r.page.entries[0].At
	return r, nil
}

// turn finds a page that has entries left, if there is one.
func (r *replay) turn() bool {
	for len(r.page.entries) == 0 {
		next, more := <-r.feed.pages
		if !more {
			return false
		}
		if r.page.last {
			r.loops++
		}
		if r.page = next; next.skipped > r.worst.skipped {
			r.worst = next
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
	for r.turn() {
		entry, mine := &r.page.entries[0], r.read%int64(r.shard.Count) == int64(r.shard.Index)
		r.page.entries = r.page.entries[1:]
		if r.read++; mine {
			request.ID, request.Key, request.Write = idOf(entry.Key, r.keyspace), entry.Key, entry.Write
			request.method = entry.Method
			return entry.At, true
		}
	}
	return 0, false
}

func (r *replay) recorded(request *Request) bool {
	at, ok := r.next(request)
	offset := float64(at-r.origin) / cmp.Or(r.stream.Keys.Speed, 1)
	if r.ranOut = !ok; r.ranOut || offset >= float64(r.until-r.from) {
		return false
	}
	r.latest = max(r.latest, r.from+time.Duration(offset))
	request.At = r.latest
	return true
}

func (r *replay) notes() (notes []string) {
	if p := r.worst; p.skipped > 0 {
		notes = append(notes, fmt.Sprintf("Traffic %s: %d unreadable lines of its trace were skipped. The first: %s", r.stream.Name, p.skipped, p.firstSkipped))
	}
	if r.loops > 0 {
		notes = append(notes, fmt.Sprintf("Traffic %s reached the end of its trace and started it again (%d times), so its keys repeat more than they did when recorded.", r.stream.Name, r.loops))
	}
	if r.ranOut && r.until-r.latest > time.Second {
		notes = append(notes, fmt.Sprintf("Traffic %s reached the end of its trace at %v and sent nothing after.", r.stream.Name, r.latest.Round(time.Millisecond)))
	}
	return notes
}

// busiestSecond counts the requests in the busiest second of a stream at its
// recorded timing. Plan.Check is what reports a trace that cannot be read.
func (p Plan) busiestSecond(s Stream) float64 {
	p.Shard = record.Shard{Count: 1}
	if s.Keys.Trace == nil {
		return 0
	}
	r, err := openReplay(p, s)
	if err != nil {
		return 0
	}
	defer r.feed.close()
	var peak, count float64
	second := r.from
	for request := (Request{}); r.recorded(&request); {
		if request.At >= second+time.Second {
			second, count = request.At, 0
		}
		count++
		peak = max(peak, count)
	}
	return peak
}
