package loadgen

import "context"

// A Driver carries requests to a service and reports what becomes of them. All that it needs is in the methods of
// [Pacer]. Its loop is:
//
//  1. Take the requests that are [Pacer.Due].
//  2. For each, call [Pacer.Sending] and send it, without waiting for the answer.
//  3. Wait until [Pacer.NextWake].
//
// It gives each answer or failure to [Pacer.Report]. It does not report timeouts: a request that has no result by
// its deadline has timed out.
//
// To make a driver reachable from a scenario, list it in package drivers.
type Driver interface {
	// Drive sends what the pacer hands out until ctx ends, and then returns nil. An error stops the run.
	Drive(ctx context.Context, pacer *Pacer) error
}
