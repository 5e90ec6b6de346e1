// Package proxy is the TCP proxy between a service and one server, on which the
// network faults act. It knows no protocol: an Observer is shown the bytes and may
// rewrite them, and a Handshake may take charge of the start of each connection.
//
// # Design
//
// Each connection is a pair of toxiproxy links, one for each direction:
//
//	client -> Observer.Request -> link with toxic -> server
//	client <- Observer.Reply   <- link with toxic <- server
//
// The Observer is on the client's side of both, so it sees each delay and loss as the
// client does.
//
// While no fault is in force, bytes go around the link; see linkEnds.
//
// The sockets are held here and not by toxiproxy, whose accept loop hangs with its
// upstream, ends for good at any error, and cannot reset an open connection.
//
// A fault either acts on the sockets (Cut, ResetAll) or adds an Impairment. The
// impairments in force are added up into one activeToxics, which the toxic reads
// for every chunk.
//
// # Invariants
//
//   - A link's chain of toxics never changes. Adding or removing one under load can
//     deadlock toxiproxy.
//   - An activeToxics is replaced, never changed, so chunks read it without a lock.
//     Replacing it wakes everything that was waiting under the old one.
//   - Bytes arrive in order, and as the Observer returned them. They are dropped only
//     with their connection.
//   - A client that shuts down its side still gets its replies; see endRequests for the
//     limits. The end of the server's side ends the connection.
//   - An Observer gets no reply once its connection is closed, and is closed last.
//   - Faults may overlap. Each undo takes back its own part and no more.
//   - No fault interrupts a Handshake. One that came meanwhile applies at its end.
//   - Close returns only when every connection has been closed.
package proxy
