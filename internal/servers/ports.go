package servers

import (
	"errors"
	"net"
	"strconv"

	"github.com/cachedrill/cachedrill/chaos/proxy"
)

// clusterBusOffset is how far above its own port a Cluster node talks to its peers.
const clusterBusOffset = 10000

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// freePorts returns n different ports, each free together with its cluster bus port.
func freePorts(n int) ([]int, error) {
	const attempts = 100
	var ports []int
	for range attempts {
		listener, err := proxy.ListenFree()
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until the end, so that no port is drawn twice
		port := listener.Addr().(*net.TCPAddr).Port
		if proxy.IsReserved(port + clusterBusOffset) {
			continue
		}
		bus, err := net.Listen("tcp", loopback(port+clusterBusOffset))
		if err != nil {
			continue
		}
		bus.Close()
		ports = append(ports, port)
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, errors.New("no free port was found")
}
