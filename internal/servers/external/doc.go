// Package external connects to servers that the user runs, and guards them from us.
//
// DialRedis and DialDB give a direct connection, which is all that reading a
// server's counters needs. Before the reference service writes anything there,
// three guards are put in place:
//
//   - A lease (lease.go) marks our keys and tables, so that they are removed at the
//     end, or by a later command if we are killed, and nothing else ever is.
//   - A MemoryGuard stops the run before Redis would evict keys or refuse writes.
//   - Connection limits are checked before the run, and a connectionGate keeps
//     checking the database's as the service's pool grows.
//
// Several processes can share one lease as a named service; see Membership.
//
// A guard never slows or shrinks the load, which would change what the run
// measures. It refuses the scenario, or stops the run through Err.
package external
