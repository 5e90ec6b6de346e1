//go:build !linux

package loadgen

func reserveDescriptors(int) {}

func newPlainWire() (wire, error) { return newPortableWire() }
