package loadgen

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An alarm makes Go's timers punctual. On Linux an idle runtime waits for them
// in epoll, in whole milliseconds; a timerfd in that epoll ends the wait on
// time. A busy runtime checks timers at every switch and runs their goroutine
// next, whereas one returning from nanosleep would queue behind all the others.
type alarm struct {
	fd   int
	file *os.File // keeps fd in the runtime's epoll; never read
}

func newAlarm() (*alarm, error) {
	fd, err := newTimerfd()
	if err != nil {
		return nil, err
	}
	return &alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

// set wakes the runtime just after a timer that is about to be set for d.
func (a *alarm) set(d time.Duration) { setTimerfd(a.fd, d+5*time.Microsecond) }

func (a *alarm) close() { a.file.Close() }

func newTimerfd() (int, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("making the pacer's timer: %w", err)
	}
	return fd, nil
}

// setTimerfd cannot block, nor fail on a timerfd and a positive d.
func setTimerfd(fd int, d time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(fd), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}
