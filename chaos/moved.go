package chaos

import "github.com/cachedrill/cachedrill/record"

// AsInputError is CheckSupported, until its users have followed.
func (s Step) AsInputError(can Abilities) error { return s.CheckSupported(can) }

// UndoFailed is f.UndoFailed, until its users have followed.
func UndoFailed(f record.Fault) bool { return f.UndoFailed }
