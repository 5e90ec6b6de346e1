//go:build !linux

package alarm

import "time"

// An Alarm has nothing to do where the runtime waits in kqueue, which is punctual.
type Alarm struct{}

// New returns an alarm.
func New() (*Alarm, error) { return &Alarm{}, nil }

// Set does nothing.
func (*Alarm) Set(time.Duration) {}

// Close does nothing.
func (*Alarm) Close() {}
