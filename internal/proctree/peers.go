package proctree

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/shirou/gopsutil/v4/net"
)

// Peers lists the ip:port at the far end of each open TCP connection of the members at the last reading.
// It fails if no member's sockets can be seen.
func (t *Tree) Peers(ctx context.Context) (peers []string, err error) {
	t.mu.Lock()
	pids := slices.Sorted(maps.Keys(t.members))
	t.mu.Unlock()
	sawAny := false
	for _, pid := range pids {
		sockets, _ := net.ConnectionsPidWithoutUidsWithContext(ctx, "tcp", int32(pid)) // it may have ended since
		for _, socket := range sockets {
			sawAny = true
			ip, err := netip.ParseAddr(socket.Raddr.IP)
			if err == nil && socket.Status == "ESTABLISHED" {
				peers = append(peers, netip.AddrPortFrom(ip.Unmap(), uint16(socket.Raddr.Port)).String())
			}
		}
	}
	if !sawAny {
		return nil, errors.New("no socket of the service can be seen")
	}
	return peers, nil
}
