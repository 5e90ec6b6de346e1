package chaos

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"
)

const loopback = "127.0.0.1"

// ListenFree listens on a free loopback port below the ephemeral range, where
// no outgoing connection will take it while a fault has it closed. So is the
// port 10,000 above it, which a Redis Cluster node also uses.
func ListenFree() (listener net.Listener, err error) {
	for range 100 {
		port := 12000 + rand.IntN(10000)
		if listener, err = net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port))); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

func listenAt(addr string) (net.Listener, error) {
	if addr == "" {
		return ListenFree()
	}
	return net.Listen("tcp", withHost(addr))
}

// withHost puts "6379" and ":6379" on loopback.
func withHost(addr string) string {
	if port := strings.TrimPrefix(addr, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort(loopback, port)
	}
	return addr
}

// relisten waits out a brief holder of the port, such as a child process
// between fork and exec.
func relisten(addr string) (listener net.Listener, err error) {
	for range 200 {
		if listener, err = net.Listen("tcp", addr); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return listener, err
}
