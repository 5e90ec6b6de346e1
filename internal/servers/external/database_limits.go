package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// CheckConnections refuses a pool of more connections than a user's own
// database can spare. A smaller pool would model another database.
func (d *Database) CheckConnections(ctx context.Context, pool int) error {
	// The last run's connections may take a moment to close.
	var refusal error
	err := lifecycle.Retry(ctx, time.Second, func(ctx context.Context) error {
		limits, err := d.connectionLimits(ctx)
		if err != nil {
			return err
		}
		for _, l := range limits {
			if pool > l.spare() {
				refusal = spec.BadChoice("database.connections is %d, but your database at %s %s; "+
					"lower it, or use --db local", pool, d.config.Addr, l.describe())
				return refusal
			}
		}
		return nil
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, refusal):
		return refusal
	}
	return fmt.Errorf("reading the connection limits of your database: %w", err)
}

// NewGate returns a proxy.Gate for one run's connections, or nil if we hold no lease.
func (d *Database) NewGate() func() (done func(), err error) {
	if d.lease == nil {
		return nil
	}
	gate := &connectionGate{read: d.connectionLimits, stop: d.lease.fail}
	return gate.admit
}

// connectionLimits returns the server's limit, and our account's if it has one.
// Reading them needs no privilege.
func (d *Database) connectionLimits(ctx context.Context) ([]connectionLimit, error) {
	server, account := connectionLimit{name: "max_connections"}, connectionLimit{name: "max_user_connections"}
	var err error
	server.limit, err = d.show(ctx, "VARIABLES LIKE 'max_connections'")
	if err != nil {
		return nil, err
	}
	// The session's max_user_connections is the account's own limit, or else the global one.
	account.limit, err = d.show(ctx, "VARIABLES LIKE 'max_user_connections'")
	if err != nil {
		return nil, err
	}
	server.inUse, err = d.threadsConnected(ctx)
	if err != nil {
		return nil, err
	}
	if account.limit <= 0 {
		return []connectionLimit{server}, nil
	}
	const ours = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?"
	if err := d.admin.QueryRowContext(ctx, ours, d.config.User).Scan(&account.inUse); err != nil {
		return nil, err
	}
	return []connectionLimit{server, account}, nil
}

func (d *Database) threadsConnected(ctx context.Context) (int, error) {
	return d.show(ctx, "GLOBAL STATUS LIKE 'Threads_connected'")
}

// show reads one number by SHOW, which unlike SELECT does not add to the server's count of queries.
func (d *Database) show(ctx context.Context, what string) (value int, err error) {
	var name string
	err = d.admin.QueryRowContext(ctx, "SHOW "+what).Scan(&name, &value)
	return value, err
}
