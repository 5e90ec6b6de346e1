package sqlwire

import (
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func connectPostgres(t *testing.T, addr, options string) *pgx.Conn {
	conn := testenv.Must(pgx.Connect(t.Context(), "postgres://postgres:"+token+"@"+addr+"/postgres?"+options))
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	return conn
}

// exchange sends messages that pgx has no call for, and waits for so many ReadyForQuery.
func exchange(conn *pgx.Conn, ready int, messages ...pgproto3.FrontendMessage) {
	frontend := conn.PgConn().Frontend()
	for _, message := range messages {
		frontend.Send(message)
	}
	if err := frontend.Flush(); err != nil {
		panic(err)
	}
	for ready > 0 {
		if _, isReady := testenv.Must(frontend.Receive()).(*pgproto3.ReadyForQuery); isReady {
			ready--
		}
	}
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server, ctx := testenv.PostgreSQL(t), t.Context()
	direct := connectPostgres(t, server, "")
	testenv.Must(direct.Exec(ctx, `CREATE EXTENSION pg_stat_statements; CREATE TABLE items (id int, name text);
		CREATE TABLE scratch (id int, name text); INSERT INTO items VALUES (1, ''), (2, NULL), (3, 'c')`))
	calls := func() (n int64) {
		const query = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query LIKE 'SELECT name%'"
		testenv.NoError(t, direct.QueryRow(ctx, query).Scan(&n))
		return n
	}

	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run("agrees with pg_stat_statements, "+mode, func(t *testing.T) {
			w, before := watch(t, server), calls()
			conn := connectPostgres(t, w.Addr(), "default_query_exec_mode="+mode)
			for id := range 50 {
				testenv.Must(conn.Exec(ctx, "SELECT name FROM items WHERE id = $1 AND $2 != '' -- "+token, id, token))
				testenv.Must(conn.Exec(ctx, "INSERT INTO scratch VALUES ($1, $2)", id, token))
				testenv.NoError(t, conn.Ping(ctx))
			}
			w.check(t, tally{reads: calls() - before, notFound: 47, writes: 50})
			if got := w.statement(t, "SELECT name FROM items WHERE id = ? AND ? != ?"); got.Count != 50 {
				t.Errorf("got %+v", got)
			}
			if distinct := w.stats.Counts()[record.DBDistinct]; distinct != 50 {
				t.Errorf("%d reads were distinct, want all 50", distinct)
			}
		})
	}

	all, none := &pgproto3.Query{String: "SELECT * FROM items"}, &pgproto3.Query{String: "TABLE items LIMIT 0"}
	bind, execute, sync := &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}
	for _, c := range []struct {
		name, options string
		run           func(conn *pgx.Conn)
		want          tally
	}{
		{"several statements, in protocol 3.2 if the server has it", "max_protocol_version=3.2", func(conn *pgx.Conn) {
			testenv.Must(conn.Exec(ctx, `SELECT * FROM items; SET app.who = `+token+`; DELETE FROM scratch;;
				SELECT * FROM items WHERE name IN ($a$;`+token+`$a$, E'\n`+token+`') /* /* */ `+token+` */`))
			mustFail(conn.Exec(ctx, "SELECT * FROM items; SELECT * FROM nowhere; SELECT * FROM items"))
		}, tally{reads: 3, notFound: 1, errors: 2, writes: 1}},
		{"a pipeline that fails half-way", "", func(conn *pgx.Conn) {
			var batch pgx.Batch
			for _, divisor := range []int{1, 0, 1} {
				batch.Queue("SELECT id / $1 FROM items", divisor)
			}
			mustFail(0, conn.SendBatch(ctx, &batch).Close())
			mustFail(conn.Exec(ctx, "SELECT * FROM nowhere WHERE id = $1", 1))
			exchange(conn, 1, none)
		}, tally{reads: 2, notFound: 1, errors: 3}},
		{"a simple query that is skipped on the way to a Sync", "", func(conn *pgx.Conn) {
			exchange(conn, 2, &pgproto3.Parse{Query: "SELECT * FROM nowhere"}, bind, execute, all, sync, none)
		}, tally{reads: 1, notFound: 1, errors: 2}},
		{"a name that is taken", "", func(conn *pgx.Conn) {
			exchange(conn, 2, &pgproto3.Parse{Name: "a", Query: all.String}, sync,
				&pgproto3.Parse{Name: "a", Query: "DELETE FROM scratch"}, sync)
			exchange(conn, 1, &pgproto3.Bind{PreparedStatement: "a"}, execute, sync)
		}, tally{reads: 1}},
		{"a portal that is read a row at a time", "", func(conn *pgx.Conn) {
			row := &pgproto3.Execute{Portal: "p", MaxRows: 1}
			exchange(conn, 2, &pgproto3.Parse{Query: all.String}, &pgproto3.Bind{DestinationPortal: "p"},
				row, row, row, row, &pgproto3.Close{ObjectType: 'P', Name: "p"}, sync, none)
		}, tally{reads: 2, notFound: 1}},
		{"COPY", "", func(conn *pgx.Conn) {
			rows := strings.NewReader(strings.Repeat("1\t"+token+"\n", 20_000))
			testenv.Must(conn.PgConn().CopyFrom(ctx, rows, "COPY scratch FROM STDIN"))
			mustFail(conn.PgConn().CopyFrom(ctx, strings.NewReader(token), "COPY scratch FROM STDIN"))
			testenv.Must(conn.PgConn().CopyTo(ctx, io.Discard, "COPY (SELECT * FROM scratch) TO STDOUT"))
			exchange(conn, 1, none)
		}, tally{reads: 2, notFound: 1, writes: 1}},
		{"COPY in the extended protocol, which ignores a Sync", "", func(conn *pgx.Conn) {
			exchange(conn, 2, &pgproto3.Parse{Query: "COPY scratch FROM STDIN"}, bind, execute, sync,
				&pgproto3.CopyData{Data: []byte("1\ta\n")}, &pgproto3.CopyDone{}, sync, none)
		}, tally{reads: 1, notFound: 1, writes: 1}},
		{"notifications", "", func(conn *pgx.Conn) {
			testenv.Must(conn.Exec(ctx, "LISTEN "+token))
			testenv.Must(direct.Exec(ctx, "NOTIFY "+token))
			testenv.Must(conn.WaitForNotification(ctx))
			exchange(conn, 1, all)
		}, tally{reads: 1}},
		{"backslash escapes", "standard_conforming_strings=off", func(conn *pgx.Conn) {
			exchange(conn, 1, &pgproto3.Query{String: `SELECT * FROM items WHERE name = '\';` + token + `'; TABLE items`})
		}, tally{reads: 2, notFound: 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := watch(t, server)
			c.run(connectPostgres(t, w.Addr(), c.options))
			w.check(t, c.want)
		})
	}

	t.Run("identical queries at once, until they are cancelled", func(t *testing.T) {
		w := watch(t, server)
		const query = "SELECT pg_sleep($1) FROM items"
		conns := []*pgx.Conn{connectPostgres(t, w.Addr(), ""), connectPostgres(t, w.Addr(), "")}
		testenv.Must(conns[0].Exec(ctx, query, 0))
		done := make(chan struct{})
		for _, conn := range conns {
			go func() {
				mustFail(conn.Exec(ctx, query, 600))
				done <- struct{}{}
			}()
		}
		w.await(t, record.DBSent, 3)
		for _, conn := range conns {
			// A request that comes before the query has started cancels nothing.
			for errors := tallyOf(w.stats).errors; tallyOf(w.stats).errors == errors; {
				testenv.NoError(t, conn.PgConn().CancelRequest(ctx))
			}
			<-done
		}
		w.check(t, tally{reads: 1, errors: 2})
		got := w.statement(t, "SELECT pg_sleep(?) FROM items")
		if got.MostIdentical != 2 || got.Errors != 2 || w.stats.Profile().MostAtOnce != 2 {
			t.Errorf("got %+v", w.stats.Profile())
		}
	})
}
