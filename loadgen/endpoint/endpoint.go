// Package endpoint holds what the drivers of HTTP services share.
package endpoint

import "github.com/cachedrill/cachedrill/loadgen"

type (
	// HTTP is how to drive a service over HTTP.
	HTTP = loadgen.HTTP
	// A Judge decides what an answer means.
	Judge = loadgen.Judge
)

// Wait keeps the connection of a request that has timed out.
const Wait = loadgen.Wait
