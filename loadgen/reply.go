package loadgen

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/valyala/fasthttp"
)

const (
	// maxHead bounds the headers of a reply.
	maxHead = 32 << 10
	// spareParsers bounds the memory kept from replies that are over.
	spareParsers = 16
)

// A reply is a whole answer. Its body is valid until the next is read.
type reply struct {
	status   int
	body     []byte
	encoding []byte // the Content-Encoding
	last     bool   // the server closes the connection after it
}

// A parser runs fasthttp's parser, which pulls its input, as a coroutine, so
// that a polling loop can push bytes to it as they come.
type parser struct {
	response fasthttp.Response
	err      error
	buffer   *bufio.Reader
	input    []byte
	ended    bool // no input follows

	resume func() (whole, alive bool)
	pause  func(whole bool) bool
	stop   func()
}

func newParser(maxBody int) *parser {
	p := &parser{}
	p.buffer = bufio.NewReaderSize(p, maxHead)
	p.resume, p.stop = iter.Pull(func(yield func(bool) bool) {
		p.pause = yield
		for more := true; more; more = yield(true) {
			p.err = p.response.ReadLimitBody(p.buffer, maxBody)
		}
	})
	return p
}

func (p *parser) Read(b []byte) (int, error) {
	for len(p.input) == 0 {
		if p.ended || !p.pause(false) {
			return 0, io.EOF
		}
	}
	// A little at a time, since the input may hold hundreds of replies.
	n := copy(b[:min(len(b), 2<<10)], p.input)
	p.input = p.input[n:]
	return n, nil
}

var (
	errBareLF   = errors.New("the headers end in a bare line feed")
	errCutShort = errors.New("the connection closed in the middle of a reply")
)

// stuck reports headers that have ended in a bare line feed. The parser would
// look on for a CRLF, and a reply that came would count as a timeout.
func (p *parser) stuck() bool {
	head, _ := p.buffer.Peek(p.buffer.Buffered()) // they are there
	return bytes.HasPrefix(head, []byte("HTTP/")) && (bytes.Contains(head, []byte("\n\n")) || bytes.Contains(head, []byte("\n\r\n")))
}

// A knownHead is the headers of a recent reply, and what the parser made of
// them. Under load most replies repeat one byte for byte.
type knownHead struct {
	text, encoding []byte
	status, length int
	bodiless       bool // it answered a HEAD
}

// A replyReader cuts the bytes of all connections into replies. A connection
// holds a parser only while it is in the middle of one.
type replyReader struct {
	maxBody int
	spare   []*parser
	known   [8]knownHead
	oldest  int
}

// read takes the next reply from data, and returns what is left. If the reply
// is not whole, *held is the parser to go on with.
func (rr *replyReader) read(held **parser, data []byte, bodiless bool) (r reply, rest []byte, err error) {
	p, fresh := *held, *held == nil
	if fresh {
		if r, rest, ok := rr.recall(data, bodiless); ok {
			return r, rest, nil
		}
		p = rr.take()
		p.response.SkipBody = bodiless
	}
	p.input = data
	whole, _ := p.resume()
	if !whole && !p.stuck() {
		*held = p
		return reply{}, nil, nil
	}
	used := len(data) - len(p.input) - p.buffer.Buffered()
	if err = p.err; !whole || err == nil && used < 0 {
		err = errBareLF
	}
	if *held = nil; err != nil {
		p.stop()
		return reply{}, nil, err
	}
	r = reply{p.response.StatusCode(), p.response.Body(), p.response.Header.ContentEncoding(), p.response.ConnectionClose()}
	if fresh && !r.last && p.response.Header.ContentLength() >= 0 {
		known := &rr.known[rr.oldest]
		known.text = append(known.text[:0], data[:used-len(r.body)]...)
		known.encoding = append(known.encoding[:0], r.encoding...)
		known.status, known.length, known.bodiless = r.status, len(r.body), bodiless
		rr.oldest = (rr.oldest + 1) % len(rr.known)
	}
	rr.release(p)
	return r, data[used:], nil
}

// end tells a held parser that the connection has closed, which is how some
// replies end.
func (rr *replyReader) end(held **parser) (reply, error) {
	(*held).ended = true
	r, _, err := rr.read(held, nil, false)
	if err != nil {
		return reply{}, errCutShort
	}
	return r, nil
}

func (rr *replyReader) recall(data []byte, bodiless bool) (r reply, rest []byte, ok bool) {
	for age := range len(rr.known) {
		k := &rr.known[(rr.oldest+len(rr.known)-1-age)%len(rr.known)]
		if end := len(k.text) + k.length; k.status != 0 && k.bodiless == bodiless && end <= len(data) && bytes.HasPrefix(data, k.text) {
			return reply{status: k.status, body: data[len(k.text):end], encoding: k.encoding}, data[end:], true
		}
	}
	return reply{}, nil, false
}

func (rr *replyReader) take() *parser {
	if p := pop(&rr.spare); p != nil {
		return p
	}
	return newParser(rr.maxBody)
}

func (rr *replyReader) release(p *parser) {
	if len(rr.spare) == spareParsers {
		p.stop()
		return
	}
	p.input, p.ended = nil, false
	p.buffer.Reset(p)
	rr.spare = append(rr.spare, p)
}

func (rr *replyReader) close() {
	for _, p := range rr.spare {
		p.stop()
	}
}
