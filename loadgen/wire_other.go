//go:build !linux

package loadgen

func newPlainWire() (wire, error) { return newPortableWire() }
