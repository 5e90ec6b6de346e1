// Package frame splits a stream into length-prefixed messages, and holds only the start of each.
package frame

// A Header is what comes before a payload.
type Header struct {
	Size      int  // of the payload
	Tag       byte // PostgreSQL's message type, or MySQL's sequence number
	Continued bool // the next payload is part of the same message
}

// A Handler is told of each message: its Head, any Rest in pieces, and its End.
// It must not keep the bytes.
type Handler interface {
	// HeaderSize returns the length of the next header, or 0 to stop reading for good.
	HeaderSize() int
	ParseHeader(header []byte) Header
	// Head is given the message's first header, and its payload up to the Splitter's HeadSize.
	Head(header Header, head []byte)
	Rest(piece []byte)
	End()
}

// keptBuffer is the largest buffer that a Splitter keeps between messages.
const keptBuffer = 16 << 10

type stage uint8

const (
	inHeader stage = iota
	inHead
	inRest
)

// A Splitter reads one direction of a connection. Its Handler is given the same heads
// and the same bytes however the stream is divided into chunks.
type Splitter struct {
	Handler  Handler
	HeadSize int

	stage  stage
	header Header
	left   int    // of the payload
	buffer []byte // a header or head that spans chunks
}

// Write reads the next chunk.
func (s *Splitter) Write(chunk []byte) {
	for {
		switch s.stage {
		case inHeader:
			size := s.Handler.HeaderSize()
			if size == 0 {
				return
			}
			header, complete := s.gather(&chunk, size)
			if !complete {
				return
			}
			s.stage = inHead
			if s.header.Continued {
				s.stage = inRest
			}
			s.header = s.Handler.ParseHeader(header)
			s.left = s.header.Size
		case inHead:
			head, complete := s.gather(&chunk, min(s.left, s.HeadSize))
			if !complete {
				return
			}
			s.stage, s.left = inRest, s.left-len(head)
			s.Handler.Head(s.header, head)
		case inRest:
			if n := min(s.left, len(chunk)); n > 0 {
				s.Handler.Rest(chunk[:n])
				s.left, chunk = s.left-n, chunk[n:]
			}
			if s.left > 0 {
				return
			}
			s.stage = inHeader
			if !s.header.Continued {
				s.Handler.End()
			}
		}
	}
}

// gather takes bytes from a chunk until it has size of them. It copies only those that span chunks.
func (s *Splitter) gather(chunk *[]byte, size int) (gathered []byte, complete bool) {
	n := min(max(size-len(s.buffer), 0), len(*chunk))
	taken := (*chunk)[:n]
	*chunk = (*chunk)[n:]
	if n == size {
		return taken, true
	}
	s.buffer = append(s.buffer, taken...)
	if len(s.buffer) < size {
		return nil, false
	}
	gathered, s.buffer = s.buffer, s.buffer[:0]
	if cap(s.buffer) > keptBuffer {
		s.buffer = nil
	}
	return gathered, true
}
