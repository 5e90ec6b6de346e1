package http1

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/cachedrill/cachedrill/loadgen/internal/alarm"
)

// A portablePoller reads and writes each connection with goroutines of its own.
// It serves systems without epoll.
type portablePoller struct {
	inputs     chan input
	woken      chan struct{}
	closing    chan struct{}
	timer      *time.Timer
	alarm      *alarm.Alarm
	goroutines sync.WaitGroup
}

// An input is the result of one read.
type input struct {
	conn *conn
	data []byte
	err  error
}

func newPortablePoller() (poller, error) {
	wakeUp, err := alarm.New()
	if err != nil {
		return nil, err
	}
	return &portablePoller{
		inputs: make(chan input, 256), woken: make(chan struct{}, 1), closing: make(chan struct{}),
		timer: time.NewTimer(0), alarm: wakeUp,
	}, nil
}

func (p *portablePoller) attach(tcp net.Conn, c *conn) (socket, error) {
	s := &portableSocket{tcp: tcp.(*net.TCPConn), ready: make(chan struct{}, 1)}
	p.goroutines.Go(s.writeLoop)
	p.goroutines.Go(func() { p.readLoop(tcp, c) })
	return s, nil
}

func (p *portablePoller) readLoop(tcp net.Conn, c *conn) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := tcp.Read(buffer)
		select {
		case p.inputs <- input{c, bytes.Clone(buffer[:n]), err}:
		case <-p.closing:
			return
		}
		if err != nil {
			return
		}
	}
}

func (p *portablePoller) poll(wait time.Duration) bool {
	runtime.Gosched() // lets the sockets' goroutines work in a batch
	if len(p.inputs) == 0 {
		// The runtime polls sockets only when it has no timer due. Shorter waits
		// would leave answers unread, and our own delay would count as the target's.
		wait = max(wait, 100*time.Microsecond)
		p.alarm.Set(wait)
		p.timer.Reset(wait)
		select {
		case in := <-p.inputs:
			in.deliver()
		case <-p.woken:
			return false
		case <-p.timer.C:
			return false
		}
	}
	for range len(p.inputs) {
		(<-p.inputs).deliver()
	}
	return true
}

func (in input) deliver() { in.conn.onInput(in.data, in.err) }

func (p *portablePoller) wake() { signal(p.woken) }

func (p *portablePoller) close() {
	close(p.closing)
	p.goroutines.Wait()
	p.alarm.Close()
}

// signal marks a channel of capacity 1, without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

type portableSocket struct {
	tcp   *net.TCPConn
	ready chan struct{} // there is output; closed with the socket

	mu  sync.Mutex
	out []byte
}

func (s *portableSocket) write(data []byte) {
	s.mu.Lock()
	s.out = append(s.out, data...)
	s.mu.Unlock()
	signal(s.ready)
}

func (s *portableSocket) writeLoop() {
	var data []byte
	for range s.ready {
		s.mu.Lock()
		data, s.out = s.out, data[:0]
		s.mu.Unlock()
		_, _ = s.tcp.Write(data) // the reader meets the same failure
	}
}

func (s *portableSocket) unacknowledged() (found bool) {
	s.mu.Lock()
	found = len(s.out) > 0
	s.mu.Unlock()
	if raw, err := s.tcp.SyscallConn(); err == nil && !found {
		_ = raw.Control(func(fd uintptr) { found = hasUnacknowledged(fd) }) // fails only once closed
	}
	return found
}

// resetOnClose can fail only on a connection that is gone already.
func (s *portableSocket) resetOnClose() { _ = s.tcp.SetLinger(0) }

func (s *portableSocket) close() {
	close(s.ready)
	s.tcp.Close()
}
