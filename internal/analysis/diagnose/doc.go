// Package diagnose names what happened in a run from its measured intervals. It is given
// nothing else: no scenario, stream names, marks or faults. So it finds what an engineer
// could have found on a dashboard, and can be checked against drills whose cause is known.
//
// Diagnose works in four steps:
//
//  1. Intervals are grouped into buckets that hold enough requests for a share to mean
//     something (bucket.go). A series is any selection of buckets (series.go).
//  2. Each bucket's misses are split by what was asked for: keys that do not exist, the one
//     hottest key, and other keys (bucket.splitMisses).
//  3. A surge in one of the parts is an episode. Absent keys are penetration, and the hottest
//     key is a hot-key stampede, or breakdown (causes.go). Other keys are an avalanche if Redis
//     expired many as the surge began, and otherwise a cold cache (mass_misses.go). Lookups
//     that Redis did not answer are an outage.
//  4. Harm that no episode explains is Other if the signals rule those causes out
//     (unexplained.go), and Undetermined if some were not measured (undetermined.go).
//
// The rules keep three invariants:
//
//   - A signal that was not measured is never read as 0. Each rule asks whether its own
//     signals were measured in its own buckets (coverage.go).
//   - What is usual comes from the run itself, at its calmest, so no rule depends on the scale.
//   - A count must be beyond chance before it marks a bucket, and an episode needs minEvents.
package diagnose
