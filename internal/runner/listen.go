package runner

import (
	"net"
	"strings"
)

// Listen listens at host:port, or on loopback if given only a port.
func Listen(address string) (net.Listener, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	return net.Listen("tcp", address)
}
