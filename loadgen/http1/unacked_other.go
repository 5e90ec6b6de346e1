//go:build !linux && !darwin

package http1

// hasUnacknowledged cannot be known on this system.
func hasUnacknowledged(uintptr) bool { return false }
