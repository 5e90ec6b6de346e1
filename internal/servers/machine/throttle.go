package machine

import (
	"context"
	"time"
)

// A Throttle holds one server to a share of the processors. Calls must not overlap.
type Throttle interface {
	// Limit holds the child to a number of cores, in place of any earlier limit or child.
	Limit(ctx context.Context, child Child, cores float64) error
	// Lift lets the child run freely.
	Lift(ctx context.Context) error
	// Close lifts the limit, and removes whatever the Throttle made.
	Close(ctx context.Context) error
}

// A CPUMeter is a Child whose processor time can be read.
type CPUMeter interface {
	// CPUTime never goes down while the child lives.
	CPUTime(ctx context.Context) (time.Duration, error)
}
