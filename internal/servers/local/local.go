// Package local runs programs on this machine, and sees that nothing of theirs
// outlives us, even if we are killed with SIGKILL.
//
// Spawn starts a Process, and NewTempDir makes a folder. Each has a watchdog
// that cleans up when we end. Machine joins the two to run servers.
package local

import (
	"context"
	"os"
	"path/filepath"

	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

// A Machine is a machine.Machine whose folders are in a TempDir.
type Machine struct{ *TempDir }

// Prepare implements machine.Machine.
func (m Machine) Prepare(_ context.Context, folder string, files map[string]string) error {
	if err := os.Mkdir(filepath.Join(m.Path, folder), 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(m.Path, folder, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Launch implements machine.Machine.
func (m Machine) Launch(_ context.Context, folder string, argv []string) (machine.Child, error) {
	return Spawn(argv, nil, filepath.Join(m.Path, folder))
}
