package sqlwire

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

// token is planted wherever a service may put someone's data.
const token = "s3cr3t"

// A tally is the counts that a test expects of reads and writes.
type tally struct{ reads, notFound, errors, writes int64 }

func tallyOf(stats *sqlstats.Stats) tally {
	counts := stats.Counts()
	return tally{counts[record.DBQueries], counts[record.DBNotFound], counts[record.DBErrors], counts[record.DBWrites]}
}

// A watched is a database's proxy, with what it has seen.
type watched struct {
	*proxy.Proxy
	stats *sqlstats.Stats
}

func watch(t *testing.T, upstream string) watched {
	stats := sqlstats.New()
	config := ProxyConfig(stats, usage.NewTracker())
	config.Name, config.Upstream = "database", upstream
	p := testenv.Must(proxy.Start(config))
	t.Cleanup(func() { p.Close() })
	return watched{p, stats}
}

// check needs no wait, since the proxy counts a reply before it passes it on.
func (w watched) check(t *testing.T, want tally) {
	t.Helper()
	if reason := w.stats.Unreadable(); reason != "" {
		t.Errorf("the traffic %s", reason)
	}
	if got := tallyOf(w.stats); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
	if sent := w.stats.Counts()[record.DBSent]; sent != want.reads+want.errors {
		t.Errorf("%d reads were sent, and %d ended", sent, want.reads+want.errors)
	}
	if profile := string(testenv.Must(json.Marshal(w.stats.Profile()))); strings.Contains(profile, token) {
		t.Errorf("the profile shows the token: %s", profile)
	}
}

func (w watched) await(t *testing.T, metric record.Metric, want int64) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); w.stats.Counts()[metric] < want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s stayed at %d, want %d", metric, w.stats.Counts()[metric], want)
		}
	}
}

func (w watched) statement(t *testing.T, text string) record.Statement {
	t.Helper()
	statements := w.stats.Profile().Statements
	for _, statement := range statements {
		if statement.Text == text {
			return statement
		}
	}
	t.Fatalf("no statement %q among %+v", text, statements)
	return record.Statement{}
}

func mustFail[T any](_ T, err error) {
	if err == nil {
		panic("a statement that should be refused has succeeded")
	}
}
