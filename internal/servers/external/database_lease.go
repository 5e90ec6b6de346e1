package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// dropTimeout bounds dropping our tables at the end of a command.
	dropTimeout = 30 * time.Second
	// errNoSuchTable is MySQL's ER_NO_SUCH_TABLE.
	errNoSuchTable = 1146
)

// Statements here hold only table names that are built from a checked tag.

func (t Tag) leaseTable() string  { return t.Table() + "_claim" }
func (t Tag) outboxTable() string { return t.Table() + "_outbox" }

// AcquireLease marks the tag's tables on a user's own database as those of a running
// command. Close drops them, and then the lease. Until then, Err also reports a
// server that is about to run out of connections.
func (d *Database) AcquireLease(ctx context.Context, tag Tag) error {
	if d.lease != nil {
		d.lease.err.Store(nil) // what stopped the last run may have passed
		return nil
	}
	_, err := d.admin.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+tag.leaseTable()+
		" (id INT PRIMARY KEY, holder VARCHAR(400) NOT NULL, renewed DATETIME(6) NOT NULL)")
	if err != nil {
		return fmt.Errorf("creating table %s in your database: %w", tag.leaseTable(), err)
	}
	d.cleanup.AddWithTimeout(dropTimeout, func(ctx context.Context) error {
		if d.keepTables {
			return nil
		}
		return d.dropTables(ctx, tag)
	})
	d.lease = startHeartbeat(&d.cleanup, func(ctx context.Context) error { return d.renewLease(ctx, tag) })
	_, err = d.admin.ExecContext(ctx, "REPLACE INTO "+tag.leaseTable()+" VALUES (1, ?, UTC_TIMESTAMP(6))", thisHolder())
	if err != nil {
		return fmt.Errorf("writing to table %s in your database: %w", tag.leaseTable(), err)
	}
	return nil
}

func (d *Database) renewLease(ctx context.Context, tag Tag) error {
	// The holder is written again because the last to write it may have left a named service.
	statement := "UPDATE " + tag.leaseTable() + " SET holder = ?, renewed = UTC_TIMESTAMP(6)"
	_, err := d.admin.ExecContext(ctx, statement, thisHolder())
	if endpoint.IsMySQLError(err, errNoSuchTable) {
		return lifecycle.Permanent(errors.New("this run's tables were removed from your database"))
	}
	if err != nil {
		return err
	}
	limits, err := d.connectionLimits(ctx)
	if err != nil {
		return err
	}
	if err := checkHeadroom(limits, 0); err != nil {
		return lifecycle.Permanent(err)
	}
	return nil
}

// dropTables drops the lease last, so that a later run can finish the job.
func (d *Database) dropTables(ctx context.Context, tag Tag) error {
	changeLog, peers := tag.Table()+"_log", tag.Table()+"_peers"
	tables := []string{tag.Table(), tag.outboxTable(), changeLog, peers, tag.membersTable(), tag.leaseTable()}
	for _, table := range tables {
		if _, err := d.admin.ExecContext(ctx, "DROP TABLE IF EXISTS "+table); err != nil {
			return fmt.Errorf("dropping table %s from your database: %w", table, err)
		}
	}
	return nil
}
