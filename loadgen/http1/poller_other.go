//go:build !linux

package http1

func reserveDescriptors(int) {}

func newPoller() (poller, error) { return newPortablePoller() }
