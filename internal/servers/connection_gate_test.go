package servers

import (
	"context"
	"database/sql"
	"testing"
	"testing/synctest"
	"time"
)

func TestAGrowingPoolStopsShortOfTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		others, dials, want int
		lingering           int // closed by a fault, and counted for a moment more
	}{
		"it fits":                     {others: 10, dials: 80, want: 80},
		"others took its room":        {others: 60, dials: 80, want: 35},
		"it reconnects after a reset": {others: 10, dials: 80, want: 80, lingering: 80},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, opened := time.Now(), 0
				var stopped error
				gate := &connectionGate{stop: func(err error) { stopped = err }}
				gate.read = func(context.Context) ([]connectionLimit, error) {
					inUse := c.others + opened
					if time.Since(began) < 50*time.Millisecond {
						inUse += c.lingering
					}
					return []connectionLimit{{name: "max_connections", limit: 100, inUse: inUse}}, nil
				}
				for range c.dials {
					if done, err := gate.admit(); err == nil {
						opened++
						time.AfterFunc(time.Millisecond, done)
					}
				}
				if opened != c.want || (stopped != nil) != (c.want < c.dials) {
					t.Errorf("opened %d, want %d; stopped: %v", opened, c.want, stopped)
				}
				gate.logins.Wait()
			})
		})
	}
}

func TestAUsersDatabaseIsNeverFilled(t *testing.T) {
	theirs, ctx := newDB(t, Local), t.Context()
	direct := must(sql.Open("mysql", theirs.DirectDSN))
	defer direct.Close()
	must(direct.Exec("SET GLOBAL max_connections = 40"))
	ours := newDB(t, "mysql://root@"+theirs.config.Addr+"/"+databaseName)
	check(t, ours.Claim(ctx, NewTag()))
	access := must(ours.Open())
	defer access.Close()

	pool := must(sql.Open("mysql", access.DSN))
	defer pool.Close()
	for range 40 {
		if conn, err := pool.Conn(ctx); err == nil {
			defer conn.Close()
		}
	}
	wantError(t, ours.Err(), "max_connections is 40")
	var name string
	var most int
	check(t, direct.QueryRow("SHOW GLOBAL STATUS LIKE 'Max_used_connections'").Scan(&name, &most))
	if most != 38 {
		t.Errorf("%d connections were in use, want 38", most)
	}
}
