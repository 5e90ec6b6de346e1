package alarm

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Alarm wakes the Go runtime when one of its timers is due.
//
// On Linux an idle runtime waits for its timers in epoll, in whole milliseconds. A timerfd in that epoll ends the
// wait on time. Sleeping in nanosleep would not do: a busy runtime runs the goroutine of a due timer next, whereas
// one that returns from a system call queues behind all the others.
type Alarm struct {
	timer Timerfd
	file  *os.File // keeps the timer in the runtime's epoll; never read
}

// New returns an alarm that is not set.
func New() (*Alarm, error) {
	timer, err := NewTimerfd()
	if err != nil {
		return nil, err
	}
	return &Alarm{timer, os.NewFile(uintptr(timer), "alarm")}, nil
}

// Set wakes the runtime just after a timer that the caller is about to set for d.
func (a *Alarm) Set(d time.Duration) { a.timer.Set(d + 5*time.Microsecond) }

// Close releases the alarm.
func (a *Alarm) Close() { a.file.Close() }

// A Timerfd is a descriptor that becomes readable when its time is up. The caller closes it.
type Timerfd int

// NewTimerfd returns a timer that is not set.
func NewTimerfd() (Timerfd, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("making the pacer's timer: %w", err)
	}
	return Timerfd(fd), nil
}

// Set starts the timer afresh. The call cannot block, nor fail for a positive d.
func (t Timerfd) Set(d time.Duration) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(t), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
}
