// Package system starts, watches and stops the system under test: a service, its
// Redis and database, and the proxies between them.
//
// The run loop sees every kind of service through one interface, [System]. There are four:
//
//	directReference      the reference service, in this process     reference_direct.go
//	servedReference      the same in a child process, over HTTP     reference_served.go
//	userService          the user's own service, at target.url      user*.go
//	standaloneReference  a `cachedrill serve` at target.url         standalone_reference.go
//
// The first two embed reference, which starts their servers. The last two embed
// standalone, which runs the commands of the scenario's target. All four embed base.
//
// [Provider.System] is the one place that decides which of them a scenario gets. Other
// code never asks whose service it is. It reads the System's [Capabilities], or the facts
// in the record. A [Provider] also holds what outlives a run: the database.
//
// Mistakes are found as early as they can be: by [Check] from the scenario alone, by
// [Provider.Prepare] once the servers are chosen, and by Start once they answer. All three
// come before any load, and give an [InputError].
//
// A System that is reached over the network gets its driver from package loadgen/drivers,
// by the scheme of its URL. To add a driver, add a line there; nothing here changes.
//
// Package probe below this one samples a System's figures, and package checker judges
// the answers of the reference service.
package system
