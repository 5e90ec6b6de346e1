package http1

import "golang.org/x/sys/unix"

// hasUnacknowledged reports whether a socket holds output that its peer has not acknowledged.
func hasUnacknowledged(fd uintptr) bool {
	n, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
	return err == nil && n > 0
}
