package runner

import (
	"net"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// Listen listens at host:port, or on loopback if given only a port.
func Listen(address string) (net.Listener, error) {
	return net.Listen("tcp", proxy.WithHost(address))
}
