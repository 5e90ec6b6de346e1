// Package audit finds out which of twelve classic cache failures a service has, from the wire alone.
//
// It starts the service once, behind the proxies, and learns how it behaves in calm traffic (baseline.go). Each check
// is then a small experiment in a file of its name, listed in checks.go:
//
//	steps -> client.go -> the service -> proxies -> Redis, the database
//	             |                          |
//	         exchanges                  wire_log.go, which may hold a query or a fill (gate.go)
//	             +-------> observation <----+
//	                            |
//	                        a result: pass, fail or unknown
//
// An experiment that needs a lost key takes one that has not been asked for yet (key_pool.go), so that no cache inside
// the service holds it. If Redis does, the proxy hides the value until the service writes it again (hiding.go).
//
// Invariants:
//
//   - A check passes only if it saw that its experiment reached the service. Otherwise it is unknown.
//   - The service is healthy before each check (health.go), and every fault and gate is lifted after it.
//   - A check during which this process stalled is made again (stall.go).
//   - No more than maxBurst queries are made to wait at the database, which is below the usual limits on connections.
//   - Nothing is written to a user's Redis without leave, and no write request is sent unless one was given.
//   - Redis keys and the identities of queries stay in memory. A result holds only patterns and counts.
package audit
