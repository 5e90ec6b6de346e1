// Package cache is the read and write paths of the reference service: cache-aside on Redis, and the
// mitigations that protect it. Each mitigation has one file, named as in YAML, with its settings, its logic
// and the race that it closes.
//
// The main types, from the outside in:
//
//   - A Group is the service's application servers in one process. It routes a request to one of them,
//     and enables mitigations or restarts while running.
//   - An instance is one application server: a Redis client, background tasks, and the mitigations' state.
//     It learns of the others' writes through Redis and the database; see changes.go.
//   - A path is how an instance reads and writes under one set of mitigations. Start with path.go, which
//     traces a request.
//   - A store is how products are kept in Redis: their keys, their TTLs and the form of their values.
//   - A redisClient sends commands, in pipelines shared by concurrent requests.
//
// With no mitigation a read is a GET, and on a miss a query and a SET. A mitigation adds layers and hooks to
// the path, or changes the store. mitigations.go lists them all and says how to add one.
package cache
