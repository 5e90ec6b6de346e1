package meter

import (
	"fmt"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A serverState is a server's identity and counters at one reading.
type serverState struct {
	id      string
	uptime  int
	counter int // misses, or SELECTs
	witness int // connections received, or readings of the status
}

// counterCases are two readings ten seconds apart.
var counterCases = map[string]struct {
	before, now serverState
	growth      int64
	exact       bool
}{
	"steady":                       {serverState{"a", 500, 100, 7}, serverState{"a", 510, 130, 8}, 30, true},
	"reset":                        {serverState{"a", 500, 100, 7}, serverState{"a", 510, 30, 1}, 30, false},
	"reset, and already outgrown":  {serverState{"a", 500, 100, 7}, serverState{"a", 510, 400, 1}, 400, false},
	"restarted":                    {serverState{"a", 500, 100, 7}, serverState{"b", 4, 400, 9}, 400, false},
	"failover to higher counters":  {serverState{"a", 500, 100, 7}, serverState{"b", 510, 200_000, 9}, 0, false},
	"failover to a younger server": {serverState{"a", 500, 900_000, 7}, serverState{"b", 60, 200_000, 1}, 0, false},
	"failover, with no identity":   {serverState{"", 500, 100, 7}, serverState{"", 9000, 200_000, 9}, 0, false},
}

func TestCountersAcrossResetsRestartsAndFailovers(t *testing.T) {
	start := time.Now()
	for name, c := range counterCases {
		primary := &node{totals: map[record.Metric]int64{}}
		redis := &Redis{nodes: []*node{primary}, CountKeyspace: true}
		db := &MySQL{}
		db.totals = map[record.Metric]int64{}
		for i, s := range []serverState{c.before, c.now} {
			at := start.Add(time.Duration(i) * 10 * time.Second)
			const layout = "run_id:%s\r\nuptime_in_seconds:%d\r\nkeyspace_misses:%d\r\ntotal_connections_received:%d\r\n"
			if err := primary.add(fmt.Sprintf(layout, s.id, s.uptime, s.counter, s.witness), at, at); err != nil {
				t.Fatal(err)
			}
			db.add(snapshot{
				id: s.id, uptime: time.Duration(s.uptime) * time.Second, asked: at, answered: at,
				values: map[string]float64{"Com_select": float64(s.counter), statusReadings: float64(s.witness)},
			})
		}
		stats := redis.sum()
		misses, breaks := stats.Counts[record.RedisMisses]-int64(c.before.counter), stats.Breaks[record.RedisMisses]
		if misses != c.growth || (breaks == 0) != c.exact {
			t.Errorf("Redis, %s: grew by %d with %d breaks", name, misses, breaks)
		}
		queries := db.totals[record.DBQueries] - int64(c.before.counter)
		if queries != c.growth || (db.breaks == 0) != c.exact {
			t.Errorf("MySQL, %s: grew by %d with %d breaks", name, queries, db.breaks)
		}
	}
}
