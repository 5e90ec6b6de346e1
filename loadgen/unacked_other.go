//go:build !linux && !darwin

package loadgen

// hasUnacknowledged cannot be known on this system.
func hasUnacknowledged(uintptr) bool { return false }
