package loadgen

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"
)

// A wire moves bytes between the driver's loop and its sockets.
type wire interface {
	// attach takes over a connection, whose input goes to c.
	attach(net.Conn, *conn) (socket, error)
	// poll passes on the input there is, waiting for some for at most so long,
	// and reports whether there was any.
	poll(wait time.Duration) bool
	// wake ends the present or next poll. It is for any goroutine.
	wake()
	close()
}

// A socket is one connection on a wire.
type socket interface {
	// write neither blocks nor keeps data. A failure shows as the end of input.
	write(data []byte)
	// unacknowledged reports whether the peer's TCP is known not to have all that was written.
	unacknowledged() bool
	// resetOnClose makes close send a reset, which leaves no port in TIME_WAIT.
	resetOnClose()
	close()
}

// A portableWire reads and writes each connection with goroutines of its own.
// It serves systems without epoll.
type portableWire struct {
	inputs     chan input
	woken      chan struct{}
	closing    chan struct{}
	timer      *time.Timer
	alarm      *alarm
	goroutines sync.WaitGroup
}

type input struct {
	conn *conn
	data []byte
	err  error
}

func newPortableWire() (wire, error) {
	alarm, err := newAlarm()
	if err != nil {
		return nil, err
	}
	return &portableWire{
		inputs: make(chan input, 256), woken: make(chan struct{}, 1), closing: make(chan struct{}),
		timer: time.NewTimer(0), alarm: alarm,
	}, nil
}

func (w *portableWire) attach(link net.Conn, c *conn) (socket, error) {
	s := &portableSocket{link: link.(*net.TCPConn), ready: make(chan struct{}, 1)}
	w.goroutines.Go(s.flush)
	w.goroutines.Go(func() {
		buffer := make([]byte, 8<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = link.Read(buffer)
			select {
			case w.inputs <- input{c, bytes.Clone(buffer[:n]), err}:
			case <-w.closing:
				return
			}
		}
	})
	return s, nil
}

func (w *portableWire) poll(wait time.Duration) bool {
	runtime.Gosched() // lets the sockets' goroutines work in a batch
	if len(w.inputs) == 0 {
		// The runtime polls sockets only when it has no timer due. Shorter waits
		// would leave answers unread, and our own delay would count as the target's.
		wait = max(wait, 100*time.Microsecond)
		w.alarm.set(wait)
		w.timer.Reset(wait)
		select {
		case in := <-w.inputs:
			in.deliver()
		case <-w.woken:
			return false
		case <-w.timer.C:
			return false
		}
	}
	for range len(w.inputs) {
		(<-w.inputs).deliver()
	}
	return true
}

func (in input) deliver() { in.conn.arrived(in.data, in.err) }

func (w *portableWire) wake() { nudge(w.woken) }

func (w *portableWire) close() {
	close(w.closing)
	w.goroutines.Wait()
	w.alarm.close()
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

type portableSocket struct {
	link  *net.TCPConn
	ready chan struct{} // there is output; closed with the socket

	mu  sync.Mutex
	out []byte
}

func (s *portableSocket) write(data []byte) {
	s.mu.Lock()
	s.out = append(s.out, data...)
	s.mu.Unlock()
	nudge(s.ready)
}

func (s *portableSocket) flush() {
	var data []byte
	for range s.ready {
		s.mu.Lock()
		data, s.out = s.out, data[:0]
		s.mu.Unlock()
		_, _ = s.link.Write(data) // the reader meets the same failure
	}
}

func (s *portableSocket) unacknowledged() (found bool) {
	s.mu.Lock()
	found = len(s.out) > 0
	s.mu.Unlock()
	if raw, err := s.link.SyscallConn(); err == nil && !found {
		_ = raw.Control(func(fd uintptr) { found = hasUnacknowledged(fd) }) // fails only once closed
	}
	return found
}

// resetOnClose can fail only on a connection that is gone already.
func (s *portableSocket) resetOnClose() { _ = s.link.SetLinger(0) }

func (s *portableSocket) close() {
	close(s.ready)
	s.link.Close()
}
