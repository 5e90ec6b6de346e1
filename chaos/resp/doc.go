// Package resp reads RESP, the Redis protocol, as it passes through a proxy, and alters it when a fault
// asks. Do sends a command of our own without a client library.
//
// # Design
//
// Each connection has an observer. Redis answers in order, so pairing needs only a queue:
//
//	request bytes -> request.go, arguments.go -> a command and its keys join the queue
//	reply bytes   -> scanner.go, reply.go     -> the oldest command leaves it -> events.go -> keystats
//
// Both sides are state machines that take any number of bytes and never wait for more. commands.go
// says which words of a command are keys, and how its answer is read.
//
// Not every reply answers the oldest command:
//
//   - QUEUED moves the command to a second queue, which the elements of EXEC's reply then answer.
//   - Pushes, Pub/Sub messages and lines from MONITOR answer nothing, and a subscription is answered
//     once for each channel (pubsub.go).
//   - After CLIENT REPLY OFF or SKIP, commands get no reply.
//   - After PSYNC the connection is a replica's, and is no longer read.
//
// Each side writes through an editor, which can hold back, drop or replace bytes. The faults use it
// (miss.go, refusal.go, ttl.go), and so does the rewriting of addresses (addresses.go). A gate delays
// a whole chunk, and alters nothing (gate.go).
//
// # Invariants
//
//   - What is reported and forwarded does not depend on where the chunks end.
//   - With no fault, no TTLScale and no Addresses, the bytes out are the bytes in.
//   - The server gets one command for each that the client sent, so the proxy never has to make up
//     a reply or find its place among the others.
//   - A value is never kept. Lines, keys, held bytes and the queues each have a limit.
//   - A lookup is reported once: as a hit, a miss or a failure. One that is redirected, or that is in a
//     transaction that was discarded, is not reported.
//   - The connection's state, such as its database, changes when the server confirms it.
//   - If a reply cannot be paired, the rest of the connection is passed on unread, and Keys is told that
//     its counts are incomplete. Bytes from a client that Redis only rejects are no such case.
//   - One mutex covers both directions and the watchdog. It is never held while a socket is used.
package resp
