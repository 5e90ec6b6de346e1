package http1

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"

	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

const (
	// maxHead bounds the headers of a reply. It also bounds its trailers, and the size line of each chunk.
	maxHead = 32 << 10
	// maxInterimReplies bounds the 1xx replies that come before the real one.
	maxInterimReplies = 100
	// maxFreeParsers bounds the memory kept from replies that are over.
	maxFreeParsers = 16
)

// The parser's errors, beside endpoint.ErrBodyTooLarge. Their text is the reason that a result shows, so none quotes
// the reply.
var (
	errNotHTTP      = errors.New("answer is not valid HTTP/1.1")
	errBareLF       = errors.New(errNotHTTP.Error()) // the headers end in a line feed with no carriage return
	errHeadTooLarge = errors.New("headers too large")
	errCutShort     = errors.New("answer cut short")
)

// A parserState is what a parser expects next.
type parserState uint8

const (
	inStatusLine parserState = iota
	inHeaders
	inBody           // of a known length
	inBodyUntilClose // which ends when the connection does
	inChunkSize
	inChunk
	inChunkEnd // the CRLF after a chunk
	inTrailers
	complete
)

// A parser reads one reply (RFC 9112) from bytes that are pushed to it as they come, cut anywhere.
//
// It is a state machine that takes a line or a run of the body at each step, and never waits. The parsers of net/http
// and fasthttp pull their input and store every header, which an event loop can afford neither of.
//
// It copies only what it must keep between two calls of feed: a line that is not whole, and a body that is chunked or
// comes in pieces. Any other body is a slice of the input, and is valid as long as that is.
type parser struct {
	answer endpoint.Answer // valid once the state is complete
	closes bool            // the server closes the connection after this reply

	state     parserState
	maxBody   int
	bodiless  bool // the reply is to a HEAD
	interim   int  // 1xx replies so far
	remaining int  // bytes of the body or the chunk
	lineBytes int  // counted against maxHead
	lastCRLF  bool // the last line ended in CRLF
	head      head
	trailers  head // checked as headers are, and then ignored

	partialLine, bodyBuffer []byte
}

// feed takes bytes until the reply is complete, and returns the rest. After an error the parser must not be fed again.
func (p *parser) feed(data []byte) (rest []byte, err error) {
	for len(data) > 0 && p.state != complete && err == nil {
		switch p.state {
		case inBody, inChunk:
			data = p.feedBody(data)
		case inBodyUntilClose:
			p.keepBody(data)
			data, err = nil, p.checkBodySize(0)
		default:
			data, err = p.feedLine(data)
		}
	}
	return data, err
}

// finish tells the parser that the connection has closed, which is how some replies end.
func (p *parser) finish() error {
	if p.state != inBodyUntilClose {
		return errCutShort
	}
	p.state = complete
	return nil
}

func (p *parser) feedBody(data []byte) (rest []byte) {
	n := min(p.remaining, len(data))
	p.remaining -= n
	if allAtOnce := p.state == inBody && p.remaining == 0 && len(p.bodyBuffer) == 0; allAtOnce {
		p.answer.Body = data[:n]
	} else {
		p.keepBody(data[:n])
	}
	if p.remaining == 0 && p.state == inBody {
		p.state = complete
	} else if p.remaining == 0 {
		p.state = inChunkEnd
	}
	return data[n:]
}

func (p *parser) keepBody(data []byte) {
	p.bodyBuffer = append(p.bodyBuffer, data...)
	p.answer.Body = p.bodyBuffer
}

// checkBodySize fails if the body so far and more bytes are together too large.
func (p *parser) checkBodySize(more int) error {
	if more > p.maxBody-len(p.bodyBuffer) {
		return endpoint.ErrBodyTooLarge
	}
	return nil
}

// feedLine takes bytes up to the end of a line, and parses the line if it is whole.
func (p *parser) feedLine(data []byte) (rest []byte, err error) {
	line, whole := data, false
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		line, rest, whole = data[:end], data[end+1:], true
	}
	p.lineBytes += len(data) - len(rest)
	if p.lineBytes > maxHead {
		return nil, errHeadTooLarge
	}
	if !whole || len(p.partialLine) > 0 {
		p.partialLine = append(p.partialLine, line...)
		if !whole {
			return nil, nil
		}
		line, p.partialLine = p.partialLine, p.partialLine[:0]
	}
	crlf := len(line) > 0 && line[len(line)-1] == '\r'
	if crlf {
		line = line[:len(line)-1]
	}
	err = p.parseLine(line, crlf)
	p.lastCRLF = crlf
	return rest, err
}

// parseLine takes a line without its ending. A header's line may end in a bare line feed, but the headers as a whole
// must end in two CRLFs, as must everything that frames a chunk.
func (p *parser) parseLine(line []byte, crlf bool) error {
	inFields := p.state == inHeaders || p.state == inTrailers
	switch {
	case p.state == inHeaders && len(line) > 0:
		return p.head.parseField(line)
	case p.state == inTrailers && len(line) > 0:
		return p.trailers.parseField(line)
	case inFields && (!crlf || !p.lastCRLF):
		return errBareLF
	case p.state == inHeaders:
		return p.endHeaders()
	case p.state == inTrailers:
		p.state = complete
	case p.state == inStatusLine && len(line) > 0:
		p.state = inHeaders
		return p.head.parseStatusLine(line)
	case p.state == inStatusLine: // blank lines before a reply are ignored
	case p.state == inChunkSize && crlf:
		return p.parseChunkSize(line)
	case p.state == inChunkEnd && crlf && len(line) == 0:
		p.state = inChunkSize
	default:
		return errNotHTTP
	}
	return nil
}

// endHeaders decides how the body is framed (RFC 9112, section 6.3).
func (p *parser) endHeaders() error {
	length, err := p.head.bodyLength()
	if err != nil {
		return err
	}
	status := p.head.status
	p.answer.Status, p.answer.Encoding = status, p.head.values[contentEncoding]
	p.lineBytes = 0
	interim := status < http.StatusOK && status != http.StatusSwitchingProtocols
	neverHasBody := status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified
	p.closes = p.head.closes() || length == unknownLength && !neverHasBody
	switch {
	case interim && p.interim == maxInterimReplies:
		return errNotHTTP
	case interim:
		p.interim++
		p.state = inStatusLine
	case p.bodiless || neverHasBody || length == 0:
		p.state = complete
	case length == chunkedLength:
		p.state = inChunkSize
	case length == unknownLength:
		p.state = inBodyUntilClose
	default:
		p.state, p.remaining = inBody, length
		return p.checkBodySize(length)
	}
	return nil
}

func (p *parser) parseChunkSize(line []byte) error {
	digits, _, _ := bytes.Cut(line, []byte(";")) // an extension may follow
	size, err := strconv.ParseUint(string(bytes.TrimRight(digits, " \t")), 16, strconv.IntSize-1)
	if err != nil || hasControl(line) {
		return errNotHTTP
	}
	p.state, p.remaining, p.lineBytes = inChunk, int(size), 0
	if size == 0 {
		p.state = inTrailers
		p.trailers.reset()
	}
	return p.checkBodySize(p.remaining)
}

// A parserPool lends parsers to connections. A connection holds one only while it is in the middle of a reply, so
// that thousands of idle ones keep no buffers.
type parserPool struct {
	maxBody int
	free    []*parser
}

// get returns a parser that is ready for a reply. Bodiless says that the request was a HEAD.
func (pp *parserPool) get(bodiless bool) *parser {
	last := len(pp.free) - 1
	if last < 0 {
		return &parser{maxBody: pp.maxBody, bodiless: bodiless}
	}
	p := pp.free[last]
	pp.free = pp.free[:last]
	p.state, p.bodiless, p.interim, p.lineBytes = inStatusLine, bodiless, 0, 0
	p.answer.Body, p.bodyBuffer = nil, p.bodyBuffer[:0]
	return p
}

// put takes back a parser whose reply is complete.
func (pp *parserPool) put(p *parser) {
	if len(pp.free) < maxFreeParsers {
		pp.free = append(pp.free, p)
	}
}
