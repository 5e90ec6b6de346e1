// Package loadgen offers an open-loop, seeded load and records what becomes of every request. It knows nothing of
// caches, and opens no connection itself.
//
// A [Plan] says which requests are made and when. [New] checks it, and [Generator.Run] offers it through a [Driver]:
//
//	Plan -> schedule -> Pacer <-> Driver <-> the service
//	                      |
//	                 eventQueue -> recorder -> record.Interval
//
// The schedule (schedule.go) gives each request its instant (profile.go, arrivals.go) and its key (keys.go, or
// replay.go for a trace), from the seed alone. The [Pacer] hands the requests to the driver as they fall due, and
// takes their results. The recorder (recorder.go) turns what the pacer saw into the figures of each interval.
//
// Every instant is a time.Duration from t=0, the start of what is recorded. Before it, a run may settle: the load is
// sent, at negative instants, and not recorded.
//
// Three things hold throughout:
//
//   - The schedule never waits for the service, and latency runs from the scheduled instant.
//   - Every scheduled request ends in exactly one outcome.
//   - Nothing is allocated for a request.
//
// [Generator.Play] sends a short script in place of the schedule, and keeps what became of each request (script.go).
//
// [Direct] is the driver of a service in this process. Package drivers chooses the driver of a URL, http1 is the
// HTTP/1.1 driver, and endpoint holds what HTTP drivers share: their settings, request templates and outcome rules.
package loadgen
