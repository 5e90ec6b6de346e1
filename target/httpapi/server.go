// Package httpapi serves the reference service over HTTP.
package httpapi

import "github.com/cachedrill/cachedrill/target"

// These are moving here from package target.
type (
	Client = target.Client
	Stats  = target.Stats
)

// These are moving here from package target.
var (
	Serve     = target.Serve
	NewClient = target.NewClient
)
