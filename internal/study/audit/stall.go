package audit

import (
	"time"

	"github.com/cachedrill/cachedrill/internal/machineload"
	"github.com/cachedrill/cachedrill/record"
)

// maxStall is the longest that this process may stand still during an experiment. A longer stall holds up the
// proxies too, and the service would take that for a fault in Redis or the database.
const maxStall = 100 * time.Millisecond

// watchForStalls returns a function that ends the watch, and gives the longest stall that it saw.
func watchForStalls() (stop func() time.Duration) {
	const period = 5 * time.Millisecond
	stopping, longest := make(chan struct{}), make(chan time.Duration)
	go func() {
		var worst time.Duration
		for {
			before := time.Now()
			select {
			case <-time.After(period):
				worst = max(worst, time.Since(before)-period)
			case <-stopping:
				longest <- worst
				return
			}
		}
	}()
	return func() time.Duration {
		close(stopping)
		return <-longest
	}
}

// watchIdleTime returns a function that reports whether the machine has had no processor time to spare since.
func watchIdleTime() (wasFull func() bool) {
	const noneToSpare = 0.02
	meter, known := machineload.New()
	return func() bool {
		if !known {
			return false
		}
		idle, measured := meter.Read(time.Now())[record.MachineIdle]
		return measured && idle < noneToSpare
	}
}
