// Package servers gives a run its Redis and its database, and puts each node
// behind a proxy for package chaos to act on.
//
// ChooseRedis and ChooseDB turn what the user asked for into a mode; under auto,
// AutoRedis and AutoDB find one by trying. StartRedis and StartDB return a Redis or a
// Database that looks the same in every mode: an address for the service, a direct one
// for loading data, Err for a server that died unasked, and Close. NewTargets hands
// their nodes to the faults. StartRedisBehind is StartRedis for a user's service, whose
// proxies have an address of the scenario's choosing and read the traffic.
//
// This package picks the mode and forms the Redis topologies. The rest is below it:
//
//	spec       the modes and settings; a leaf that imports no client
//	local      programs on this machine, which die with us
//	docker     programs in a container
//	embedded   miniredis and SQLite, inside this process
//	external   a user's own servers, and the guards that protect them
//	machine    one server across its restarts, on local or docker
//	endpoint   from a URL to a client's options, without leaking its password
//	meter      a server's counters, as totals that survive restarts
//	lifecycle  retries, background work and cleanup
package servers
