// Package plan estimates what a scenario would measure, without running it: hit
// ratios, database load and memory. [Of] and [OfSample] turn a scenario into a
// [Plan]. Nothing is random and no server is started.
//
// # Assumptions
//
// The requests for each key are a Poisson process, independent of those for
// every other key (the independent reference model), and are spread evenly over
// the service's instances. Redis and the database keep up, so every rebuild
// takes the same time. Faults are left out. docs/plan.md gives the errors
// against real runs.
//
// # How an estimate is made
//
//  1. traffic.go and trace.go cut the IDs into bands of like popularity. One key
//     stands for a whole band, so the cost grows with the logarithm of the
//     catalogue and not at all with the rate.
//  2. model.go sends each band's reads through the local caches (local.go), and
//     what those miss through Redis (redis.go) to the database. stampede.go says
//     how many queries one rebuild draws.
//  3. Both layers use one model of a cache entry, in entry.go. It has a closed
//     form for the long run, and is stepped through time for the scenario's own
//     run (run.go).
//  4. memory.go turns keys into bytes, and peaks.go estimates the bursts of a
//     cold start and of a mass expiry.
//
// For a run, [SteadyState] gives the long run to start from, and [History] the
// traffic that came before.
//
// Keys affect each other only by competing for room: through the admission
// threshold of a local cache, and the characteristic time of a full Redis. Each
// is solved for once in a step, and every band is then worked out by itself.
//
// Times are in seconds and rates are per second. The comments write r for a
// key's rate of requests, T for its TTL, D for the time of a rebuild, and n for
// the number of instances. 1 - exp(-x), the chance that a Poisson count of mean
// x is not zero, is atLeastOne(x).
package plan
