//go:build !linux

package local

import (
	"context"
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// CPUTime implements machine.CPUMeter.
func (p *Process) CPUTime(ctx context.Context) (time.Duration, error) {
	times, err := (&process.Process{Pid: int32(p.Pid())}).TimesWithContext(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the processor time of process %d: %w", p.Pid(), err)
	}
	return time.Duration((times.User + times.System) * float64(time.Second)), nil
}
