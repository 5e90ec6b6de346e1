// Package machine supervises real server processes, wherever they run.
//
// A Machine launches programs; packages local and docker each provide one. A
// Server is one program on a Machine across its restarts. Faults kill and freeze
// it, and it tells such a death from one that nobody asked for.
package machine

import (
	"context"
	"syscall"
)

// A Machine is this computer or a container. Each server has a folder on it, and
// the same loopback address inside as outside.
type Machine interface {
	// Prepare makes a folder and writes files in it, by name.
	Prepare(ctx context.Context, folder string, files map[string]string) error
	// Launch starts a program in a prepared folder.
	Launch(ctx context.Context, folder string, argv []string) (Child, error)
	// Close removes the folders.
	Close() error
}

// A Child is a program running on a Machine.
type Child interface {
	// Signal returns once the signal is sent; for SIGKILL, once the child is gone.
	Signal(ctx context.Context, sig syscall.Signal) error
	// Exited is closed when the child has ended.
	Exited() <-chan struct{}
	// Output returns the last lines that the child wrote.
	Output() string
}

// HasExited reports whether the child has ended. It does not wait.
func HasExited(c Child) bool {
	select {
	case <-c.Exited():
		return true
	default:
		return false
	}
}
