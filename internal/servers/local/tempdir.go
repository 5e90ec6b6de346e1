package local

import (
	"errors"
	"os"
	"path/filepath"
)

// A TempDir is a private folder that is removed however we end.
type TempDir struct {
	Path    string
	remover *watchdog
}

// NewTempDir makes a TempDir.
func NewTempDir() (*TempDir, error) {
	path, err := os.MkdirTemp("", "cachedrill-")
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	// The second pass is for what a server wrote in its last moments.
	remover, err := startWatchdog(`rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`, path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &TempDir{path, remover}, nil
}

// Close removes the folder.
func (d *TempDir) Close() error {
	d.remover.pipe.Close()
	_ = d.remover.Wait() // RemoveAll says why, if it failed
	return os.RemoveAll(d.Path)
}
