//go:build !linux

package loadgen

func reserveDescriptors(int) {}

func newWire() (wire, error) { return newPortableWire() }
