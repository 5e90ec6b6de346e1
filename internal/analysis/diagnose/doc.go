// Package diagnose names what happened in a run from its measured intervals. It is given
// nothing else: no scenario, stream names, marks or faults. So it finds what an engineer
// could have found on a dashboard, and can be checked against drills whose cause is known.
//
// Diagnose works in five steps:
//
//  1. Intervals are grouped into buckets that hold enough requests for a share to mean
//     something (bucket.go). A series is any selection of buckets (series.go).
//  2. A source splits each bucket's misses by what was asked for: keys that do not exist, the
//     one hottest key, and other keys (source.go). Only this step differs between a service's
//     own counters and the wire.
//  3. A surge in one of the parts is an episode. Absent keys are penetration, and the hottest
//     key is a hot-key stampede, or breakdown (causes.go). Other keys are an avalanche if Redis
//     expired many as the surge began, and otherwise a cold cache (mass_misses.go).
//  4. A Redis that does not answer is an outage (outage.go), and a server that answers late
//     is slow (slow.go).
//  5. Harm that no episode explains is Other if the signals rule those causes out
//     (unexplained.go), and Undetermined if some were not measured (undetermined.go).
//
// OfRun then adds what the run's profile of the wire shows (profile.go, protections.go).
// That changes evidence and remedies, and never which episodes there are.
//
// The rules keep three invariants:
//
//   - A signal that was not measured is never read as 0. Each rule asks whether its own
//     signals were measured in its own buckets (coverage.go).
//   - What is usual comes from the run itself, at its calmest, so no rule depends on the scale.
//   - A count must be beyond chance before it marks a bucket, and an episode needs minEvents.
package diagnose
