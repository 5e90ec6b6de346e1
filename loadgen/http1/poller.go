package http1

import (
	"net"
	"time"
)

// A poller moves bytes between the event loop and its sockets.
type poller interface {
	// attach takes over a connection, whose input goes to c.
	attach(net.Conn, *conn) (socket, error)
	// poll passes on the input there is, waiting for some for at most so long,
	// and reports whether there was any.
	poll(wait time.Duration) bool
	// wake ends the present or next poll. It is for any goroutine.
	wake()
	close()
}

// A socket is one connection of a poller.
type socket interface {
	// write neither blocks nor keeps data. A failure shows as the end of input.
	write(data []byte)
	// unacknowledged reports whether the peer's TCP is known not to have all that was written.
	unacknowledged() bool
	// resetOnClose makes close send a reset, which leaves no port in TIME_WAIT.
	resetOnClose()
	close()
}
