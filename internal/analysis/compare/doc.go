// Package compare is the regression gate: whether one result is worse than another by more
// than chance and a tolerance. It is a pure function of two records.
//
// Compare takes a base Side and a new one, and goes through these steps:
//
//  1. Variants are matched, and their runs are paired by seed, so that both runs of a pair
//     got the same requests (match.go). Sides that differ in anything but what is being
//     compared are refused (comparable.go).
//  2. Each match gets a list of figures to compare, each with a tolerance (spec.go, limits.go).
//  3. Each figure is measured in every run (measure.go).
//  4. Each figure's pairs are tested, which gives a Row with a Status (sample.go, ttest.go).
//  5. Any row that is Worse makes a Regression. A Pass needs every row to be settled, and every
//     stream to work on both sides (broken_streams.go). Anything else is TooFewRuns.
//
// The two kinds of mistake are limited separately. A regression must be shown, and so must
// a pass: failing to find a difference is not enough. Noise therefore leads to TooFewRuns,
// but for the small, fixed amount that sample.go describes.
package compare
