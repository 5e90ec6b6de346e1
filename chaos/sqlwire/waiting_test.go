package sqlwire

import (
	"maps"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func TestAConnectionThatIsOwedAnAnswerIsOverdueAndThenAnError(t *testing.T) {
	query := func(text string) string { return messages(&pgproto3.Query{String: text}) }
	startup, mysqlStart := postgresLogin()[0], mysqlLogin(0)
	for _, c := range []struct {
		name    string
		talk    dialogue
		overdue int
		errors  int64
	}{
		{"a read", postgresLogin(getItems), 1, 1},
		{"a write", postgresLogin(query("DELETE FROM a")), 1, 1},
		{"BEGIN", postgresLogin(query("BEGIN")), 1, 1},
		{"a ping", mysqlLogin(0, command("\x0e")), 1, 1},
		{"a request for TLS", dialogue{messages(&pgproto3.SSLRequest{})}, 1, 1},
		{"a login to PostgreSQL", dialogue{startup}, 1, 1},
		{"a login to MySQL", mysqlStart[:3], 1, 1},
		{"PostgreSQL is full", dialogue{startup, messages(&pgproto3.ErrorResponse{Severity: "FATAL"})}, 1, 1},
		{"MySQL is full", dialogue{"", packets(0, refusal)}, 0, 1},
		{"MySQL refuses the user", append(mysqlStart[:3:3], packets(2, refusal)), 0, 1},

		{"an idle connection", postgresLogin(getItems, oneRow), 0, 0},
		{"a probe of the port", nil, 0, 0},
		{"a probe that reads the greeting", mysqlStart[:2], 0, 0},
		{"a client that is asked for a password", dialogue{startup, messages(&pgproto3.AuthenticationMD5Password{})}, 0, 0},
		{"replication", postgresLogin(query("START_REPLICATION"), messages(&pgproto3.CopyBothResponse{})), 0, 0},
		{"a finished COPY", postgresLogin(
			query("COPY a FROM STDIN"), messages(&pgproto3.CopyInResponse{}),
			messages(&pgproto3.CopyDone{}), messages(&pgproto3.CommandComplete{}, ready),
		), 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				observer, stats := startObserver()
				c.talk.play(t, observer, 3)
				atOnce := stats.Overdue()
				time.Sleep(2 * time.Second)
				later := stats.Overdue()
				observer.Close()
				if atOnce != 0 || later != c.overdue || stats.Overdue() != 0 {
					t.Errorf("overdue: %d at once, %d later and %d once closed", atOnce, later, stats.Overdue())
				}
				if errors := stats.Counts()[record.DBErrors]; errors != c.errors {
					t.Errorf("%d errors, want %d", errors, c.errors)
				}
			})
		})
	}
}

func TestAClientOfMySQLWaitsForItsGreeting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, stats := startObserver()
		mysqlLogin(0, command("\x03DELETE FROM a"), answer(ok)).play(t, first, 100)
		newObserver(stats, usage.NewTracker())
		time.Sleep(2 * time.Second)
		if overdue := stats.Overdue(); overdue != 1 {
			t.Errorf("%d connections are overdue", overdue)
		}
	})
}

func TestAClientThatIsTurnedAwayBeforeAnyByteIsAnError(t *testing.T) {
	server := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			conn.Close()
		}
	}()
	for name, fault := range map[string]proxy.Impairment{"a server that hangs up": {}, "db_reset": {Reset: true}} {
		t.Run(name, func(t *testing.T) {
			w := watch(t, server.Addr().String())
			fault.Apply(w.Proxy)
			if client, err := net.Dial("tcp", w.Addr()); err == nil { // a reset may come first
				defer client.Close()
			}
			w.await(t, record.DBErrors, 1)
		})
	}
}

func TestAWaitThatOutlastsAReadingIsFollowedToItsEnd(t *testing.T) {
	const before, after = 300 * time.Millisecond, 200 * time.Millisecond
	answer := func(o proxy.Observer) { o.Reply([]byte(oneRow)) }
	for _, c := range []struct {
		name, query     string
		then            func(proxy.Observer)
		replies, errors int64
		overdue         int
	}{
		{"answered", getItems, answer, 1, 0, 0},
		{"never answered", getItems, func(proxy.Observer) {}, 0, 0, 1},
		{"given up", getItems, proxy.Observer.Close, 0, 1, 0},
		{"given up at BEGIN", messages(&pgproto3.Query{String: "BEGIN"}), proxy.Observer.Close, 0, 1, 0},
		{"a later query is left out", getItems, func(o proxy.Observer) {
			answer(o)
			o.Request([]byte(getItems))
			answer(o)
		}, 1, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				observer, stats := startObserver()
				postgresLogin(getItems, oneRow, c.query).play(t, observer, 100)
				time.Sleep(before)
				stats.Mark()
				time.AfterFunc(after, func() { c.then(observer) })
				counts, overdue := stats.AwaitStragglers()
				want := map[record.Metric]int64{
					record.DBReplies: c.replies, record.DBErrors: c.errors,
					record.DBWaitTime: c.replies * (before + after).Microseconds(),
				}
				if !maps.Equal(counts, want) || overdue != c.overdue {
					t.Errorf("got %v and %d overdue, want %v and %d", counts, overdue, want, c.overdue)
				}
			})
		})
	}
}
