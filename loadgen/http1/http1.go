// Package http1 drives a service over HTTP/1.1.
package http1

import "github.com/cachedrill/cachedrill/loadgen"

// New returns the driver of a service. A nil judge follows the outcome rules of the settings.
func New(settings loadgen.HTTP, judge loadgen.Judge) loadgen.Driver {
	return loadgen.NewHTTPDriver(settings, judge)
}
