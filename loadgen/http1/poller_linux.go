package http1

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

	"github.com/cachedrill/cachedrill/loadgen/internal/alarm"
)

const readable = unix.EPOLLIN | unix.EPOLLRDHUP

// An epollPoller reads and writes sockets from the event loop's own goroutine. A request costs one send, one receive
// and a share of an epoll_wait, with no hand-over between goroutines.
//
// Its sockets are in an epoll of its own, which the Go runtime knows nothing of. That epoll's descriptor is in turn in
// the runtime's. So when there is nothing to do, the loop parks as any goroutine that waits for the network does, and
// other goroutines get the core. A timerfd in the same epoll ends the wait on time, or at once for wake.
//
// Invariants:
//
//   - No system call on a socket blocks, so they are made raw, without telling the scheduler.
//   - Sockets are level-triggered. One read for each event is enough, and a fast connection cannot starve the others.
//   - A socket is watched for writing only while it has output that the kernel had no room for.
//   - A descriptor is reused only by attach, which never runs within poll. So an event is for the socket that now has
//     that descriptor, or for one that has just been closed, whose entry is nil.
//   - A wake is never lost. It sets woken before the timer, and poll sets the timer before it reads woken.
type epollPoller struct {
	epoll  int
	timer  alarm.Timerfd
	file   *os.File // owns epoll
	parkOn syscall.RawConn
	check  func(uintptr) bool // fetchEvents, made once so that parking allocates nothing
	woken  atomic.Bool

	sockets []*epollSocket // by descriptor
	events  [2 * writesPerPoll]unix.EpollEvent
	ready   int // how many of events were last fetched
	buffer  [64 << 10]byte
}

// reserveDescriptors grows the process's table of descriptors ahead of the load.
// Each time that Linux grows it later, the caller stalls for some 10 ms.
func reserveDescriptors(n int) {
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, n); err == nil {
		unix.Close(fd)
	}
}

func newPoller() (poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll: %w", err)
	}
	err = unix.SetNonblock(epoll, true) // asks NewFile to poll it
	p := &epollPoller{epoll: epoll, timer: -1, file: os.NewFile(uintptr(epoll), "epoll")}
	p.check = func(uintptr) bool { return p.fetchEvents() }
	if err == nil {
		p.parkOn, err = p.file.SyscallConn()
	}
	if err == nil {
		p.timer, err = alarm.NewTimerfd()
	}
	if err == nil {
		err = p.watch(unix.EPOLL_CTL_ADD, int(p.timer), unix.EPOLLIN|unix.EPOLLET)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("setting up epoll: %w", err)
	}
	return p, nil
}

func (p *epollPoller) watch(op, fd int, events uint32) error {
	return unix.EpollCtl(p.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// attach keeps a copy of the descriptor, which the runtime knows nothing of.
func (p *epollPoller) attach(tcp net.Conn, c *conn) (socket, error) {
	defer tcp.Close()
	raw, err := tcp.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &epollSocket{poller: p, conn: c}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(err, dupErr); err != nil {
		return nil, err
	}
	if err := p.watch(unix.EPOLL_CTL_ADD, s.fd, readable); err != nil {
		unix.Close(s.fd)
		return nil, err
	}
	for s.fd >= len(p.sockets) {
		p.sockets = append(p.sockets, nil)
	}
	p.sockets[s.fd] = s
	return s, nil
}

// fetchEvents fetches the events that are ready, and reports whether there are any.
func (p *epollPoller) fetchEvents() bool {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll),
		uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	p.ready = int(n)
	if errno != 0 {
		p.ready = 0
	}
	return p.ready > 0
}

func (p *epollPoller) poll(wait time.Duration) (input bool) {
	found := p.fetchEvents()
	if !found && wait > 0 {
		p.timer.Set(wait) // this undoes the timer of a wake that came just before
		woken := p.woken.Swap(false)
		if !woken {
			_ = p.parkOn.Read(p.check) // fails only once closed
		}
	}
	for _, event := range p.events[:p.ready] {
		if fd := int(event.Fd); fd != int(p.timer) && p.sockets[fd] != nil {
			p.sockets[fd].handle(event.Events)
			input = true
		}
	}
	return input
}

func (p *epollPoller) wake() {
	p.woken.Store(true)
	p.timer.Set(time.Nanosecond)
}

func (p *epollPoller) close() {
	unix.Close(int(p.timer))
	p.file.Close()
}

type epollSocket struct {
	poller *epollPoller
	conn   *conn
	fd     int
	unsent []byte // output that the kernel had no room for
}

// transfer is recv or send. The socket never blocks, so the runtime need not
// hear of the call.
func (s *epollSocket) transfer(call uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

func (s *epollSocket) handle(events uint32) {
	if events&unix.EPOLLOUT != 0 {
		s.unsent = s.send(s.unsent)
		if len(s.unsent) == 0 {
			s.unsent = nil
			s.await(readable)
		}
	}
	// If the peer has closed, read to the end, so that no request is put on a dead connection.
	peerClosed := events&unix.EPOLLRDHUP != 0
	for !s.conn.closed {
		n, errno := s.transfer(unix.SYS_RECVFROM, s.poller.buffer[:])
		switch {
		case errno == unix.EAGAIN:
			return
		case errno != 0:
			s.conn.onInput(nil, errno)
		case n == 0:
			s.conn.onInput(nil, io.EOF)
		default:
			s.conn.onInput(s.poller.buffer[:n], nil)
		}
		if !peerClosed {
			return
		}
	}
}

// send returns what is still to be sent. After a failure that is nothing: reading meets the same failure.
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
	if len(s.unsent) == 0 {
		data = s.send(data)
		if len(data) == 0 {
			return
		}
		s.await(readable | unix.EPOLLOUT)
	}
	s.unsent = append(s.unsent, data...)
}

// await cannot fail on a socket that is already watched.
func (s *epollSocket) await(events uint32) { _ = s.poller.watch(unix.EPOLL_CTL_MOD, s.fd, events) }

func (s *epollSocket) unacknowledged() bool { return hasUnacknowledged(uintptr(s.fd)) }

// resetOnClose cannot fail on an open socket.
func (s *epollSocket) resetOnClose() {
	_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func (s *epollSocket) close() {
	// A child between fork and exec shares the socket, which would keep it watched.
	_ = s.poller.watch(unix.EPOLL_CTL_DEL, s.fd, 0)
	s.poller.sockets[s.fd] = nil
	unix.Close(s.fd)
}
