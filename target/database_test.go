package target

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

func modelled(connections int, queryTime time.Duration) (*database, *counters) {
	c := &counters{all: map[record.Metric]*counter{}}
	return newDatabase(context.Background(), nil, Database{Connections: connections, QueryTime: queryTime}, nil, c), c
}

// oversleep is a query whose wake-up comes late.
func oversleep(by time.Duration) query {
	return func(ctx context.Context, due time.Time) (time.Duration, error) {
		time.Sleep(time.Until(due) + by)
		return 0, ctx.Err()
	}
}

func TestCapacityIsConnectionsOverQueryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, c := modelled(5, 10*time.Millisecond)
		start := time.Now()
		var queries sync.WaitGroup
		for n := range 1000 {
			queries.Go(func() { must(t, db.hold(t.Context(), oversleep(time.Duration(n%4)*time.Millisecond))) })
		}
		queries.Wait()
		if rate := 1000 / time.Since(start).Seconds(); math.Abs(rate-500) > 5 {
			t.Errorf("%.0f queries a second, want 500", rate)
		}
		if busy := c.read()[record.DBBusyTime]; math.Abs(float64(busy)-10e6) > 1e5 {
			t.Errorf("connections were held for %d µs, want 10 s", busy)
		}
	})
}

func TestNetworkDelayAddsToTheQueryTime(t *testing.T) {
	const ms = time.Millisecond
	for name, kind := range map[string]func(*database, context.Context, func(context.Context) error) error{
		"read": (*database).read, "write": (*database).write,
	} {
		synctest.Test(t, func(t *testing.T) {
			db, _ := modelled(1, 10*ms)
			// each gives the mean time of queries whose statements take so long.
			each := func(statement time.Duration) time.Duration {
				began := time.Now()
				for range 100 {
					must(t, kind(db, t.Context(), func(context.Context) error {
						time.Sleep(statement)
						return nil
					}))
				}
				return (time.Since(began) / 100).Round(ms)
			}
			for _, step := range []struct {
				what                      string
				impaired, statement, want time.Duration
			}{
				{"calm", 0, 1 * ms, 10 * ms},
				{"on a busy machine", 0, 6 * ms, 10 * ms},
				{"8 ms away", 1800 * ms, 9 * ms, 18 * ms},
				{"30 ms away", 3900 * ms, 31 * ms, 40 * ms},
				{"busy after the fault", 0, 6 * ms, 10 * ms},
			} {
				db.network.impair(step.impaired)
				if got := each(step.statement); (got - step.want).Abs() > step.want/40 {
					t.Errorf("a %s, %s, took %v, want %v", name, step.what, got, step.want)
				}
			}
		})
	}
}

func TestQueriesWaitInLineUntilTheirDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := modelled(1, 100*time.Millisecond)
		var ran []int
		var queries sync.WaitGroup
		for n := range 6 {
			ctx := &deadline{at: time.Now().Add(250 * time.Millisecond)}
			queries.Go(func() {
				err := db.hold(ctx, func(ctx context.Context, due time.Time) (time.Duration, error) {
					ran = append(ran, n)
					return oversleep(0)(ctx, due)
				})
				// The third starts in time and ends late, and is not cancelled.
				if timedOut := errors.Is(err, context.DeadlineExceeded); timedOut != (n >= 3) {
					t.Errorf("query %d: %v", n, err)
				}
			})
			synctest.Wait()
		}
		queries.Wait()
		if !slices.Equal(ran, []int{0, 1, 2}) {
			t.Errorf("queries ran in the order %v", ran)
		}
	})
}

func TestLateRequestStillTriesEverything(t *testing.T) {
	for lateFill, queries := range map[string]int64{"true": 1, "false": 2} {
		r := newRig(t, `{cache: {preload: none}, service: {late_fill: `+lateFill+`}, mitigations: {local_cache: true}}`)
		_, err := r.serve(&deadline{at: time.Now().Add(-time.Second)}, 0, 1, false)
		must(t, err)
		r.want(0, 1, 1)
		r.wantCounts(counts{record.RedisMisses: queries, record.DBQueries: queries})
	}
}

func TestKeyWatchTellsAHerdFromManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, c := modelled(1, 0)
		ask := func(id func(n ID) ID, distinct, hottest int64) {
			t.Helper()
			before := c.read()
			for n := range ID(1500) {
				db.keys.asked(id(n))
				time.Sleep(time.Millisecond)
			}
			after := c.read()
			if d, h := after[record.DBDistinct]-before[record.DBDistinct], after[record.DBHottest]-before[record.DBHottest]; d != distinct || h != hottest {
				t.Errorf("%d distinct and %d on the hottest, want %d and %d", d, h, distinct, hottest)
			}
		}
		ask(func(ID) ID { return 1 }, 1, 1500)
		ask(func(n ID) ID { return absent + n }, 1500, 0)
		ask(func(n ID) ID { return 1 + n%2*(100+n) }, 751, 750)
	})
}

func TestTables(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { testTables(t, Backends{Driver: "sqlite", DSN: t.TempDir() + "/db"}) })
	t.Run("mysql", func(t *testing.T) { testTables(t, Backends{Driver: "mysql", DSN: startMariaDB(t)}) })
}

func testTables(t *testing.T, b Backends) {
	ctx, data := t.Context(), Data{Products: rowsAtOnce + 7}
	must(t, LoadDatabase(ctx, b, data))
	tables, err := b.openTables(4)
	must(t, err)
	defer tables.Close()
	for _, write := range []struct {
		id   ID
		want int64
	}{{5, 2}, {absent, 1}, {5, 3}, {absent, 2}} {
		if got, err := tables.upsert(ctx, write.id); got != write.want || err != nil {
			t.Errorf("writing %d gave version %d, %v; want %d", write.id, got, err, write.want)
		}
	}
	must(t, ResetDatabase(ctx, b, data))
	var last ID
	must(t, tables.scan(ctx, 1, MaxID, func(id ID, version int64) {
		if last++; id != last || version != 1 {
			t.Fatalf("row %d is product %d at version %d", last, id, version)
		}
	}))
	if last != ID(data.Products) {
		t.Errorf("%d rows, want %d", last, data.Products)
	}
	must(t, DropDatabase(ctx, b))
	if _, err := tables.version(ctx, 1); answered(err) {
		t.Errorf("reading a dropped table: %v", err)
	}
	b.Table = "products; --"
	if LoadDatabase(ctx, b, data) == nil {
		t.Error("a table name that is not a name was taken")
	}
}

func TestARestingConnectionStandsForAFractionOfOne(t *testing.T) {
	const ms = time.Millisecond
	for delay, want := range map[time.Duration]float64{0: 50, 10 * ms: 25} {
		synctest.Test(t, func(t *testing.T) {
			c := &counters{all: map[record.Metric]*counter{}}
			half := Database{Connections: 1, QueryTime: 20 * ms, Rest: 10 * ms}
			db := newDatabase(context.Background(), nil, half, nil, c)
			delayed := func(ctx context.Context, due time.Time) (time.Duration, error) {
				time.Sleep(time.Until(due) + delay)
				return delay, ctx.Err()
			}
			start := time.Now()
			must(t, db.hold(t.Context(), delayed))
			if took := time.Since(start); took != 10*ms+delay {
				t.Errorf("a query with a delay of %v took %v", delay, took)
			}
			var queries sync.WaitGroup
			for range 999 {
				queries.Go(func() { must(t, db.hold(t.Context(), delayed)) })
			}
			queries.Wait()
			if rate := 1000 / time.Since(start).Seconds(); math.Abs(rate-want) > 0.1 {
				t.Errorf("%.1f queries a second with a delay of %v, want %v", rate, delay, want)
			}
		})
	}
}
