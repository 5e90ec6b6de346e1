package http1

import (
	"net"
	"time"
)

// A poller moves bytes between the event loop and its sockets.
type poller interface {
	// attach takes over a connection, whose input goes to owner.
	attach(network net.Conn, owner *conn) (socket, error)
	// poll delivers the pending input, blocking for up to wait if there is none.
	// It reports whether it delivered any.
	poll(wait time.Duration) bool
	// wake ends the present or next poll. Any goroutine may call it.
	wake()
	close()
}

// A socket is one connection of a poller.
type socket interface {
	// write neither blocks nor keeps data. A failure shows as the end of input.
	write(data []byte)
	// unacknowledged reports whether some written bytes have no TCP ACK yet, which shows that the
	// server's close crossed the request. It is false if the system cannot tell.
	unacknowledged() bool
	// resetOnClose makes close send a reset, which leaves no port in TIME_WAIT.
	resetOnClose()
	close()
}
