package sqlwire

import (
	"context"
	"database/sql"
	"io"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/cachedrill/cachedrill/chaos/proxy"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func openMySQL(t *testing.T, addr, path string) *sql.DB {
	config := testenv.Must(mysql.ParseDSN("root:" + token + "@tcp(" + addr + ")/" + path))
	config.Logger = &mysql.NopLogger{}
	db := sql.OpenDB(testenv.Must(mysql.NewConnector(config)))
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db
}

// drain reads every result of a query.
func drain(rows *sql.Rows, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	n := 0
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			n++
		}
	}
	return n, rows.Err()
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := testenv.MariaDB(t, "--max-allowed-packet=64M")
	direct := openMySQL(t, server, "?multiStatements=true")
	testenv.Must(direct.Exec(`CREATE DATABASE shop; USE shop; CREATE TABLE items (id INT, name LONGTEXT);
		CREATE TABLE scratch (id INT, name LONGTEXT); INSERT INTO items VALUES (1, ''), (2, NULL), (3, 'c')`))
	selects := func() (n int64) {
		testenv.NoError(t, direct.QueryRow("SHOW GLOBAL STATUS LIKE 'Com_select'").Scan(new(string), &n))
		return n
	}

	for name, options := range map[string]string{"prepared": "", "text": "interpolateParams=true"} {
		t.Run("agrees with Com_select, "+name, func(t *testing.T) {
			w, before := watch(t, server), selects()
			db := openMySQL(t, w.Addr(), "shop?"+options)
			for id := range 50 {
				testenv.Must(drain(db.Query("SELECT name FROM items WHERE id = ? AND ? != '' -- "+token, id, token)))
				testenv.Must(db.Exec("INSERT INTO scratch VALUES (?, ?)", id, token))
				testenv.NoError(t, db.Ping())
			}
			w.check(t, tally{reads: selects() - before, notFound: 47, writes: 50})
			if got := w.statement(t, "SELECT name FROM items WHERE id = ? AND ? != ?"); got.Count != 50 {
				t.Errorf("got %+v", got)
			}
			if distinct := w.stats.Counts()[record.DBDistinct]; distinct != 50 {
				t.Errorf("%d reads were distinct, want all 50", distinct)
			}
		})
	}

	for _, c := range []struct {
		name, options string
		run           func(db *sql.DB)
		want          tally
	}{
		{"several statements", "multiStatements=true", func(db *sql.DB) {
			testenv.Must(drain(db.Query(`SELECT * FROM items; SET @a = '` + token + `;';
				DELETE FROM scratch; SELECT 1; SELECT * FROM items WHERE name = "` + token + `";`)))
			mustFail(drain(db.Query("SELECT * FROM items; SELECT * FROM nowhere; SELECT * FROM items")))
		}, tally{reads: 3, notFound: 1, errors: 2, writes: 1}},
		{"errors", "", func(db *sql.DB) {
			mustFail(db.Query("SELECT * FROM nowhere WHERE id = ?", 1))
			mustFail(db.Query("SELECT * FROM items WHERE name = 'O'" + token + "'"))
			mustFail(drain(db.Query("SELECT (SELECT id FROM items b WHERE b.id <= a.id) FROM items a")))
			testenv.Must(drain(db.Query("SELECT * FROM items")))
		}, tally{reads: 1, errors: 3}},
		{"packets of 16 MB, and one of exactly that", "", func(db *sql.DB) {
			const maxPayload, start = 1<<24 - 1, "SELECT id FROM items WHERE name = '"
			testenv.Must(drain(db.Query(start + strings.Repeat("x", maxPayload-len(start)-2) + "'")))
			testenv.Must(drain(db.Query("SELECT REPEAT(CHAR(254), 17000000) FROM items LIMIT 1")))
			testenv.Must(drain(db.Query("SELECT * FROM items WHERE id = 0")))
		}, tally{reads: 3, notFound: 2}},
		{"long data", "maxAllowedPacket=4096", func(db *sql.DB) {
			testenv.Must(drain(db.Query("SELECT id FROM items WHERE name = ?", strings.Repeat(token, 5000))))
		}, tally{reads: 1, notFound: 1}},
		{"a file of more than 256 packets", "maxAllowedPacket=128", func(db *sql.DB) {
			mysql.RegisterReaderHandler("rows", func() io.Reader {
				return strings.NewReader(strings.Repeat("\x03SELECT * FROM "+token+"\n", 3000))
			})
			testenv.Must(db.Exec("LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE scratch (name)"))
			testenv.Must(drain(db.Query("SELECT * FROM items")))
		}, tally{reads: 1, writes: 1}},
		{"a block of statements with several results", "", func(db *sql.DB) {
			testenv.Must(drain(db.Query("BEGIN NOT ATOMIC SELECT * FROM items; SELECT '" + token + "'; END")))
			testenv.Must(drain(db.Query("SELECT * FROM items WHERE id = 0")))
		}, tally{reads: 1, notFound: 1}},
		{"no backslash escapes", "multiStatements=true&sql_mode=NO_BACKSLASH_ESCAPES", func(db *sql.DB) {
			testenv.Must(drain(db.Query(`SELECT * FROM items WHERE name IN ('\', '` + token + `'); DELETE FROM scratch`)))
		}, tally{reads: 1, notFound: 1, writes: 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := watch(t, server)
			c.run(openMySQL(t, w.Addr(), "shop?"+c.options))
			w.check(t, c.want)
		})
	}

	t.Run("a query that the database never hears is an error", func(t *testing.T) {
		w := watch(t, server)
		db := openMySQL(t, w.Addr(), "shop")
		statement := testenv.Must(db.Prepare("SELECT * FROM items WHERE id = ?"))
		defer statement.Close()
		proxy.Impairment{Hold: true}.Apply(w.Proxy) // until the proxy closes
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = drain(statement.QueryContext(ctx, 1)) }()
		w.await(t, record.DBSent, 1)
		cancel()
		w.await(t, record.DBErrors, 1)
		w.check(t, tally{errors: 1})
	})

	t.Run("compression passes, and is named", func(t *testing.T) {
		w := watch(t, server)
		rows := testenv.Must(drain(openMySQL(t, w.Addr(), "shop?compress=true").Query("SELECT * FROM items")))
		if reason := w.stats.Unreadable(); rows != 3 || !strings.Contains(reason, "compress=false") {
			t.Errorf("got %d rows, and the traffic %q", rows, reason)
		}
	})
}
