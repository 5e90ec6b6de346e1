package external

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
)

// dialPostgres returns a Database that gives only its Version and Stats.
func dialPostgres(ctx context.Context, address string) (*Database, error) {
	config, err := endpoint.ParsePostgres(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*lifecycle.DialTimeout)
	defer cancel()
	server, err := meter.StartPostgres(ctx, config)
	if err != nil {
		addr := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
		return nil, fmt.Errorf("reading the database at %s: %w", addr, endpoint.HidePasswords(err, address))
	}
	d := &Database{version: server.Version(), meter: server}
	d.cleanup.Add(server.Close)
	return d, nil
}
