package proxy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// ListenFree draws from the ports below the ephemeral range, where no outgoing
// connection will take one while a fault has it closed. The ports 10,000 above
// them, which a Redis Cluster node also uses, are below that range too.
const (
	firstFreePort = 12000
	freePortCount = 10000
)

// Ports are drawn in a shuffled order, so that none comes up again until all have. One that was
// drawn before may only look free: its server has yet to start, or a fault has it closed.
var (
	portOrder  = sync.OnceValue(func() []int { return rand.Perm(freePortCount) })
	portsDrawn atomic.Uint64
)

// reserved has a key for each port that was given to Reserve.
var reserved sync.Map

// Reserve keeps ListenFree from drawing a port on which something else is going to listen.
func Reserve(port string) { reserved.Store(port, true) }

// IsReserved reports whether the port was given to Reserve.
func IsReserved(port int) bool {
	_, found := reserved.Load(strconv.Itoa(port))
	return found
}

// retryPause is the wait after a failure to listen or to accept.
const retryPause = 5 * time.Millisecond

// WithHost puts a port alone, such as "6379" or ":6379", on loopback.
func WithHost(addr string) string {
	if port := strings.TrimPrefix(addr, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}

// ListenFree listens on a free loopback port.
func ListenFree() (listener net.Listener, err error) {
	for range 100 {
		port := firstFreePort + portOrder()[portsDrawn.Add(1)%freePortCount]
		if IsReserved(port) {
			continue
		}
		listener, err = net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("finding a free port: %w", err)
}

func listen(addr string) (net.Listener, error) {
	if addr == "" {
		return ListenFree()
	}
	return net.Listen("tcp", addr)
}

// listenAgain waits out a brief holder of the port, such as a child process
// between fork and exec.
func listenAgain(addr string) (listener net.Listener, err error) {
	for range time.Second / retryPause {
		listener, err = net.Listen("tcp", addr)
		if err == nil {
			break
		}
		time.Sleep(retryPause)
	}
	return listener, err
}
