// Package testenv holds what the tests of several packages share: what to do when a real server is missing, and a
// few assertions.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips the test unless every program is on PATH. In CI it fails instead.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program+" is not installed")
		}
	}
}

// Missing skips the test, or fails it in CI, where nothing may be missing.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
