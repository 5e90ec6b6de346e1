package loadgen

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readable = unix.EPOLLIN | unix.EPOLLRDHUP

// An epollWire reads and writes sockets from the driver's own goroutine:
// two system calls a request, and no hand-over. When there is nothing to do it
// parks on its epoll in the runtime's, so other goroutines get the core.
type epollWire struct {
	epoll, timer int
	file         *os.File // owns epoll
	parker       syscall.RawConn
	check        func(uintptr) bool // collect, for parker
	woken        atomic.Bool

	sockets []*epollSocket // by descriptor
	events  [2 * writesPerTurn]unix.EpollEvent
	ready   int // of events
	buffer  [64 << 10]byte
}

// reserveDescriptors grows the process's table of descriptors ahead of the load.
// Each time that Linux grows it later, the caller stalls for some 10 ms.
func reserveDescriptors(n int) {
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, n); err == nil {
		unix.Close(fd)
	}
}

func newWire() (wire, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll: %w", err)
	}
	err = unix.SetNonblock(epoll, true) // asks NewFile to poll it
	w := &epollWire{epoll: epoll, timer: -1, file: os.NewFile(uintptr(epoll), "epoll")}
	w.check = func(uintptr) bool { return w.collect() }
	if err == nil {
		w.parker, err = w.file.SyscallConn()
	}
	if err == nil {
		w.timer, err = newTimerfd()
	}
	if err == nil {
		err = w.watch(unix.EPOLL_CTL_ADD, w.timer, unix.EPOLLIN|unix.EPOLLET)
	}
	if err != nil {
		w.close()
		return nil, fmt.Errorf("setting up epoll: %w", err)
	}
	return w, nil
}

func (w *epollWire) watch(op, fd int, events uint32) error {
	return unix.EpollCtl(w.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// attach keeps a copy of the descriptor, which the runtime knows nothing of.
func (w *epollWire) attach(link net.Conn, c *conn) (socket, error) {
	defer link.Close()
	raw, err := link.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &epollSocket{wire: w, conn: c}
	var copying error
	err = raw.Control(func(fd uintptr) { s.fd, copying = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = cmp.Or(err, copying); err != nil {
		return nil, err
	}
	if err := w.watch(unix.EPOLL_CTL_ADD, s.fd, readable); err != nil {
		unix.Close(s.fd)
		return nil, err
	}
	for s.fd >= len(w.sockets) {
		w.sockets = append(w.sockets, nil)
	}
	w.sockets[s.fd] = s
	return s, nil
}

// collect fetches the events that are ready, and reports whether there are any.
func (w *epollWire) collect() bool {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(w.epoll), uintptr(unsafe.Pointer(&w.events)), uintptr(len(w.events)), 0, 0, 0)
	if w.ready = int(n); errno != 0 {
		w.ready = 0
	}
	return w.ready > 0
}

func (w *epollWire) poll(wait time.Duration) (input bool) {
	if !w.collect() && wait > 0 {
		// Setting the timer undoes a wake that came just before.
		if setTimerfd(w.timer, wait); !w.woken.Swap(false) {
			_ = w.parker.Read(w.check) // fails only once closed
		}
	}
	for _, event := range w.events[:w.ready] {
		if fd := int(event.Fd); fd != w.timer && w.sockets[fd] != nil {
			w.sockets[fd].serve(event.Events)
			input = true
		}
	}
	return input
}

func (w *epollWire) wake() {
	w.woken.Store(true)
	setTimerfd(w.timer, 1)
}

func (w *epollWire) close() {
	unix.Close(w.timer)
	w.file.Close()
}

type epollSocket struct {
	wire    *epollWire
	conn    *conn
	fd      int
	backlog []byte // output that the kernel had no room for
}

// transfer is recv or send. The socket never blocks, so the runtime need not
// hear of the call.
func (s *epollSocket) transfer(call uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func (s *epollSocket) serve(events uint32) {
	if events&unix.EPOLLOUT != 0 {
		if s.backlog = s.send(s.backlog); len(s.backlog) == 0 {
			s.backlog = nil
			s.await(readable)
		}
	}
	// After a hang-up, read to the end, lest a request be put on a dead connection.
	for more := true; more && !s.conn.closed; more = events&unix.EPOLLRDHUP != 0 {
		switch n, errno := s.transfer(unix.SYS_RECVFROM, s.wire.buffer[:]); {
		case errno == unix.EAGAIN:
			return
		case errno != 0:
			s.conn.arrived(nil, errno)
		case n == 0:
			s.conn.arrived(nil, io.EOF)
		default:
			s.conn.arrived(s.wire.buffer[:n], nil)
		}
	}
}

// send returns what is still to be sent.
func (s *epollSocket) send(data []byte) []byte {
	n, errno := s.transfer(unix.SYS_SENDTO, data)
	switch errno {
	case 0:
		return data[n:]
	case unix.EAGAIN:
		return data
	}
	return nil
}

func (s *epollSocket) write(data []byte) {
	if len(s.backlog) == 0 {
		if data = s.send(data); len(data) == 0 {
			return
		}
		s.await(readable | unix.EPOLLOUT)
	}
	s.backlog = append(s.backlog, data...)
}

// await cannot fail on a socket that is already watched.
func (s *epollSocket) await(events uint32) { _ = s.wire.watch(unix.EPOLL_CTL_MOD, s.fd, events) }

func (s *epollSocket) unacknowledged() bool { return hasUnacknowledged(uintptr(s.fd)) }

// resetOnClose cannot fail on an open socket.
func (s *epollSocket) resetOnClose() {
	_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func (s *epollSocket) close() {
	// A child between fork and exec shares the socket, which would keep it watched.
	_ = s.wire.watch(unix.EPOLL_CTL_DEL, s.fd, 0)
	s.wire.sockets[s.fd] = nil
	unix.Close(s.fd)
}
