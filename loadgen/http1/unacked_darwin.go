package http1

import "golang.org/x/sys/unix"

// hasUnacknowledged reports whether a socket holds output that its peer has not acknowledged.
func hasUnacknowledged(fd uintptr) bool {
	n, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_NWRITE)
	return err == nil && n > 0
}
