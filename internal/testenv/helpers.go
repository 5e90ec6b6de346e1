package testenv

import (
	"testing"
)

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns a value, and panics on an error. It is for setup that is not under test.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
