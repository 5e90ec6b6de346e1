package local

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime implements machine.CPUMeter. It reads the process's own clock, since the
// ticks of 10 ms in /proc are too coarse for a small share of a core.
func (p *Process) CPUTime(context.Context) (time.Duration, error) {
	const schedulerClock = 2
	clock := int32(^p.Pid()<<3 | schedulerClock) // as clock_getcpuclockid(3) makes it
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("reading the processor time of process %d: %w", p.Pid(), err)
	}
	return time.Duration(used.Nano()), nil
}
