package runner

import (
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
)

// Direct has moved to package record.
const Direct = record.DirectLink

// InputError has moved to package system.
type InputError = system.InputError

// AsInputError has moved to package system.
func AsInputError(err error) error { return system.AsInputError(err) }
