package proxy

import (
	"bufio"
	"errors"
	"net"
	"os"
	"time"
)

// A Socket is a TCP connection whose next bytes can be looked at before they
// are read.
type Socket struct {
	net.Conn
	reader *bufio.Reader
	// observe, if set, is shown what Forward moves.
	observe func(chunk []byte) []byte
}

func newSocket(c net.Conn) *Socket { return &Socket{Conn: c, reader: bufio.NewReader(c)} }

func (s *Socket) Read(b []byte) (int, error) { return s.reader.Read(b) }

// Peek waits for the next n bytes, and leaves them unread.
func (s *Socket) Peek(n int) ([]byte, error) { return s.reader.Peek(n) }

// Unread returns the bytes that have arrived and not been read.
func (s *Socket) Unread() []byte {
	b, _ := s.reader.Peek(s.reader.Buffered()) // they are there, so it cannot fail
	return b
}

// Forward moves the unread bytes to another socket.
func (s *Socket) Forward(to *Socket) error {
	b := s.Unread()
	if s.observe != nil && len(b) > 0 {
		s.observe(b)
	}
	_, err := to.Write(b)
	_, _ = s.reader.Discard(len(b))
	return err
}

// reset closes the socket with a TCP reset.
func (s *Socket) reset() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	s.Close()
}

// watch sends nil when there are bytes to read, or the error that ended the
// connection. The socket must not be read until stop has returned.
func (s *Socket) watch() (event <-chan error, stop func()) {
	events := make(chan error, 1)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, err := s.reader.Peek(1)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			events <- err
		}
	}()
	return events, func() {
		_ = s.SetReadDeadline(time.Now()) // wakes the goroutine
		<-done
		_ = s.SetReadDeadline(time.Time{})
	}
}

// NextSpeaker returns the first socket that has bytes to read, or that ends and
// why. It returns nil if both are silent until the timeout.
func NextSpeaker(a, b *Socket, timeout time.Duration) (*Socket, error) {
	fromA, stopA := a.watch()
	defer stopA()
	fromB, stopB := b.watch()
	defer stopB()
	select {
	case err := <-fromA:
		return a, err
	case err := <-fromB:
		return b, err
	case <-time.After(timeout):
		return nil, nil
	}
}
