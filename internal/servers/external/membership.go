package external

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// A Membership is one process's part in a named service, whose processes all use one tag and renew its leases.
// The first loads the data and the last removes it. Each has a row in the tag's table of members, which is how
// a newcomer finds the tag, and the last knows that it is the last.
//
// Invariant: a process holds the name's lock from Join until Serving, and from Leave until Close. So nobody joins
// data that is still being loaded or removed, and two that start together do not both load it.
type Membership struct {
	Tag   Tag
	First bool // no running process has the name, so the Tag is new

	db             *Database
	name, settings string
	id             int64
	lock           *sql.Conn // GET_LOCK belongs to a connection, and ends with it; nil when not held
	lockPool       *sql.DB
	heartbeat      lifecycle.Cleanup
}

var (
	serviceName      = regexp.MustCompile(`^[a-z0-9_-]{1,40}$`)
	membersTableName = regexp.MustCompile(`^` + tableNamespace + `(` + tagPattern + `)_procs$`)
)

const membersColumns = "id,service,settings,holder,renewed"

func (t Tag) membersTable() string { return t.Table() + "_procs" }

// CheckServiceName refuses a name that Join cannot use.
func CheckServiceName(name string) error {
	if !serviceName.MatchString(name) {
		return fmt.Errorf("%q is not up to 40 lower-case letters, digits, hyphens and underscores", name)
	}
	return nil
}

// Join finds the running service of that name, or makes ready to start it. It waits for any process that is
// joining or leaving. settings is a digest of what all of the processes must agree on.
func (d *Database) Join(ctx context.Context, name, settings string) (*Membership, error) {
	pool, err := endpoint.OpenMySQL(d.config)
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(0)
	m := &Membership{db: d, name: name, settings: settings, id: rand.Int64(), lockPool: pool}
	err = m.acquireLock(ctx)
	if err == nil {
		err = m.findTag(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("joining the service %q: %w", name, err), m.Close())
	}
	return m, nil
}

func (m *Membership) acquireLock(ctx context.Context) (err error) {
	if m.lock != nil {
		return nil
	}
	m.lock, err = m.lockPool.Conn(ctx)
	for granted := false; err == nil && !granted; {
		err = m.lock.QueryRowContext(ctx, "SELECT GET_LOCK(?, 1)", keyNamespace+m.name).Scan(&granted)
	}
	return err
}

func (m *Membership) releaseLock() {
	if m.lock != nil {
		_ = m.lock.Close() // the pool keeps no idle connection, so this ends it
		m.lock = nil
	}
}

func (m *Membership) findTag(ctx context.Context) error {
	tables, err := m.db.findTables(ctx)
	if err != nil {
		return err
	}
	for name, table := range tables {
		match := membersTableName.FindStringSubmatch(name)
		if match == nil || table.columns != membersColumns {
			continue
		}
		m.Tag = Tag(match[1])
		settings, found, err := m.findOther(ctx)
		switch {
		case err != nil:
			return err
		case found && settings != m.settings:
			return spec.BadChoice("it is running with other settings; " +
				"give each of its processes the same scenario, --variant, --scale and --set")
		case found:
			return nil
		}
	}
	m.Tag, m.First = NewTag(), true
	return nil
}

// findOther looks for another process of the service that is not known to have died, and returns its settings.
func (m *Membership) findOther(ctx context.Context) (settings string, found bool, err error) {
	query := "SELECT id, settings, holder, TIMESTAMPDIFF(MICROSECOND, renewed, UTC_TIMESTAMP(6)) FROM " +
		m.Tag.membersTable() + " WHERE service = ? AND id <> ? AND id >= ? ORDER BY id LIMIT 1"
	for id := int64(0); ; id++ {
		dead, err := isAbandoned(ctx, func() (l lease, err error) {
			var microseconds int64
			err = m.db.admin.QueryRowContext(ctx, query, m.name, m.id, id).Scan(&id, &settings, &l.holder, &microseconds)
			l.age = time.Duration(microseconds) * time.Microsecond
			return l, err
		})
		if errors.Is(err, sql.ErrNoRows) || endpoint.IsMySQLError(err, errNoSuchTable) {
			return "", false, nil
		}
		if err != nil || !dead {
			return settings, err == nil, err
		}
	}
}

// Serving says that the data is loaded and that this process uses it, and lets the next one join.
func (m *Membership) Serving(ctx context.Context) error {
	table := m.Tag.membersTable()
	_, err := m.db.admin.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" (id BIGINT PRIMARY KEY, "+
		"service VARCHAR(40) NOT NULL, settings CHAR(64) NOT NULL, "+
		"holder VARCHAR(400) NOT NULL, renewed DATETIME(6) NOT NULL)")
	renew := func(ctx context.Context) error {
		statement := "REPLACE INTO " + table + " VALUES (?, ?, ?, ?, UTC_TIMESTAMP(6))"
		_, err := m.db.admin.ExecContext(ctx, statement, m.id, m.name, m.settings, thisHolder())
		return err
	}
	if err == nil {
		err = renew(ctx)
	}
	if err != nil {
		return fmt.Errorf("writing to table %s in your database: %w", table, err)
	}
	startHeartbeat(&m.heartbeat, renew)
	m.releaseLock()
	return nil
}

// Leave takes this process off the list, and reports whether it was the last, which must remove the data.
// After an error it cannot tell, and says no. A later run removes the data if that was wrong.
func (m *Membership) Leave() (last bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
	defer cancel()
	if m.First && m.lock != nil {
		return true, nil // it never served, so nobody can have joined it
	}
	err = errors.Join(m.acquireLock(ctx), m.heartbeat.Run())
	if err == nil {
		_, err = m.db.admin.ExecContext(ctx, "DELETE FROM "+m.Tag.membersTable()+" WHERE id = ?", m.id)
	}
	var othersRemain bool
	if err == nil {
		_, othersRemain, err = m.findOther(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("leaving the service %q, whose keys and tables stay: %w", m.name, err)
	}
	return !othersRemain, nil
}

// Close lets the next process join or leave.
func (m *Membership) Close() error {
	m.releaseLock()
	return errors.Join(m.heartbeat.Run(), m.lockPool.Close())
}

// KeepTables makes Close leave the tables and their lease to the service's other processes.
func (d *Database) KeepTables() { d.keepTables = true }

// KeepKeys makes Close leave the keys and their lease to the service's other processes.
func (r *Redis) KeepKeys() { r.keepKeys = true }

// CheckLeased refuses a Redis that is not the one which the tag's running processes use.
func (r *Redis) CheckLeased(ctx context.Context, tag Tag) error {
	// A Redis that has just lost its data has the lease again within a heartbeat.
	errNoLease := errors.New("no lease")
	err := lifecycle.Retry(ctx, deadHolderAge, func(ctx context.Context) error {
		l, err := r.readLease(ctx, tag)
		if err == nil && l.holder == "" {
			return errNoLease
		}
		return err
	})
	if errors.Is(err, errNoLease) {
		return spec.BadChoice("the service's other processes use another Redis: this one has no key %s", tag.leaseKey())
	}
	return endpoint.HidePasswords(err, r.url)
}
