package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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

	reader  *trace.Reader
	ahead   trace.Entry // read one early, so that an empty trace is refused on opening
	ended   bool        // there is nothing ahead
	read    int64
	loops   int
	origin  time.Duration // of the first entry
	latest  time.Duration // a log is not quite in order; a schedule must be
	ranOut  bool          // the recorded timing ended before the stream did
	skipped string        // the note on unreadable lines, once a whole pass is known
	err     error
}

func openReplay(p Plan, s Stream) (*replay, error) {
	r := &replay{stream: s, keyspace: p.Keyspace, shard: p.Shard}
	r.from, r.until = p.span(s)
	if err := r.open(); err != nil {
		return nil, err
	}
	if s.Recorded() && !r.reader.Timed() {
		r.reader.Close()
		return nil, fmt.Errorf("%s holds no times to replay it by; give the stream a rate", s.Keys.Trace.File)
	}
	r.origin, r.latest = r.ahead.At, r.from
	return r, nil
}

func (r *replay) open() error {
	reader, err := trace.Open(*r.stream.Keys.Trace)
	if err != nil {
		return err
	}
	if r.ahead, err = reader.Next(); err != nil {
		reader.Close()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s holds no requests to replay", r.stream.Keys.Trace.File)
		}
		return err
	}
	if r.reader != nil {
		r.skipped = r.skippedNote()
		r.reader.Close()
		r.loops++
	}
	r.reader, r.ended = reader, false
	return nil
}

// next fills in the key of this shard's next entry, and returns its time.
func (r *replay) next(request *Request, loop bool) (at time.Duration, ok bool) {
	for {
		if r.ended && loop && r.err == nil {
			r.err = r.open()
		}
		if r.ended {
			return 0, false
		}
		entry, mine := r.ahead, r.read%int64(r.shard.Count) == int64(r.shard.Index)
		r.read++
		var err error
		if r.ahead, err = r.reader.Next(); err != nil {
			if r.ended = true; !errors.Is(err, io.EOF) {
				r.err = err
			}
		}
		if mine {
			request.ID, request.Key, request.Write = idOf(entry.Key, r.keyspace), entry.Key, entry.Write
			request.method = entry.Method
			return entry.At, true
		}
	}
}

func (r *replay) looped(request *Request) bool {
	_, ok := r.next(request, true)
	return ok
}

func (r *replay) recorded(request *Request) bool {
	at, ok := r.next(request, false)
	offset := float64(at-r.origin) / cmp.Or(r.stream.Keys.Speed, 1)
	if r.ranOut = !ok; r.ranOut || offset >= float64(r.until-r.from) {
		return false
	}
	r.latest = max(r.latest, r.from+time.Duration(offset))
	request.At = r.latest
	return true
}

func (r *replay) skippedNote() string {
	n, first := r.reader.Skipped()
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("Traffic %s: %d unreadable lines of its trace were skipped. The first: %s", r.stream.Name, n, first)
}

func (r *replay) notes() (notes []string) {
	if note := cmp.Or(r.skipped, r.skippedNote()); note != "" {
		notes = append(notes, note)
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
	defer r.reader.Close()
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
