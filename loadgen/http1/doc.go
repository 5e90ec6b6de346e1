// Package http1 is the [loadgen.Driver] of a service that speaks HTTP/1.1, with or without TLS.
//
// One goroutine runs the event loop (driver.go), and owns everything here but the dials. A request passes through:
//
//	loadgen.Pacer -> pool -> conn -> socket -> the server
//	loadgen.Pacer <- endpoint.Judge <- parser <- conn <- poller
//
// A pool (pool.go) holds the connections to one origin, and the requests that wait for one. A conn (conn.go) encodes
// requests (request.go) and pairs them with the replies that a parser (parser.go) cuts from its input. The poller
// (poller.go) moves the bytes: by epoll on Linux, and by goroutines elsewhere. TLS (tls.go) runs inside the loop too.
//
// Three policies make the driver behave as a crowd of real clients would, each in its own file: what happens at a
// timeout (timeout.go), when the server closes a connection (resend.go), and when the server has fewer workers than
// the pool has connections (worker_limit.go).
//
// What to send, and what an answer means, is not specific to HTTP/1.1 and comes from package endpoint.
package http1
