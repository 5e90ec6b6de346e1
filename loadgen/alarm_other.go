//go:build !linux

package loadgen

import "time"

// An alarm has nothing to do where the runtime waits in kqueue, which is punctual.
type alarm struct{}

func newAlarm() (*alarm, error)  { return &alarm{}, nil }
func (*alarm) set(time.Duration) {}
func (*alarm) close()            {}
