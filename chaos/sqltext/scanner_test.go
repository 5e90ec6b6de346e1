package sqltext

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

// scan reads a query in pieces of a size.
func scan(s *Scanner, query string, size int) []Statement {
	for piece := range slices.Chunk([]byte(query), max(size, 1)) {
		s.Write(piece)
	}
	statements, _ := s.Finish()
	return slices.Clone(statements)
}

func textOf(statements []Statement) string {
	var texts []string
	for _, statement := range statements {
		texts = append(texts, statement.Text.Value())
	}
	return strings.Join(texts, "; ")
}

var normalised = []struct {
	dialect     Dialect
	query, want string
}{
	{MySQL, "SELECT /* secret */ a,b\n FROM `t` WHERE x = -1.5 # secret", "SELECT a, b FROM `t` WHERE x = ?"},
	{MySQL, `SELECT "secret", 'it''s secret', 'a\\b' 'secret' FROM t`, "SELECT ?, ?, ? FROM t"},
	{MySQL, "SELECT x'5ec', 0x5ec, b'01', _utf8'secret', .5, 2e9 FROM t", "SELECT ?, ?, ?, ?, .?, ? FROM t"},
	{MySQL, "SELECT 1--'\nsecret' -- secret\nFROM t", "SELECT ?--? FROM t"},
	{MySQL, "SELECT * FROM t WHERE a IN (1, -2,'3', NULL) AND b in(?)", "SELECT * FROM t WHERE a IN (?) AND b in(?)"},
	{MySQL, "SELECT * FROM t WHERE (a, b) IN ((1, 2), (3, 4))", "SELECT * FROM t WHERE (a, b) IN ((?, ?))"},
	{MySQL, "INSERT t VALUES (1, now()), (NULL, now()),(3,now()) ON x", "INSERT t VALUES (?, now()) ON x"},
	{MySQL, "UPDATE t SET a = TRUE WHERE b IS NOT NULL", "UPDATE t SET a = ? WHERE b IS NOT NULL"},
	{MySQL, "UPDATE t SET a = a + -1, b = b - 1", "UPDATE t SET a = a + ?, b = b - ?"},
	{MySQL, "SELECT sha256(a) FROM tmp_482137", "SELECT sha256(a) FROM tmp_?"},
	{MySQL, `SELECT 'a\', secret, \'b' FROM t; SELECT secret`, "SELECT ? ...; ..."},
	{MySQL, "SELECT '\xbf\\\\', secret, 'b' FROM t", "SELECT ? ..."},
	{MySQL, "SELECT /*!50000 '*/ secret /*' */ a FROM t", "SELECT ..."},
	{MySQL, "SELECT /*!40001 SQL_NO_CACHE */ a FROM t", "SELECT a FROM t"},
	{MySQL, "SELECT a FROM t WHERE b = 'secret", "SELECT a FROM t WHERE b = ?"},
	{MySQL, "SELECT a FROM t /* secret", "SELECT a FROM t"},
	{MySQL, "CREATE USER secret IDENTIFIED BY 'secret'; SET PASSWORD = secret", "CREATE USER ...; SET ..."},
	{MySQL, "SAVEPOINT `s14_x1`; ROLLBACK TO SAVEPOINT s2; COMMIT;", "SAVEPOINT ...; ROLLBACK TO SAVEPOINT ...; COMMIT"},
	{MySQL, "CREATE PROCEDURE p() BEGIN SELECT 1; SELECT secret; END", "CREATE PROCEDURE ..."},
	{MySQL, "secret", "..."},
	{MySQL, " ; -- ping", "(ping)"},
	{MySQL, "SET STATEMENT max_statement_time=30 FOR SELECT a FROM t FOR UPDATE", "SELECT a FROM t FOR UPDATE"},
	{PostgreSQL, `SELECT "t"."a" FROM "t" WHERE a = $1 AND b ? 'k'`, `SELECT "t"."a" FROM "t" WHERE a = ? AND b ?`},
	{PostgreSQL, "SELECT $$secret$$, $a$ $$ $ab$ secret $$a$, a$b$ FROM t", "SELECT ?, ?, a$b$ FROM t"},
	{PostgreSQL, `SELECT E'\\ secret', U&'secret', B'01' FROM t`, "SELECT ?, U&?, ? FROM t"},
	{PostgreSQL, `SELECT E'a''\'; secret' FROM t`, "SELECT ? ..."},
	{PostgreSQL, "SELECT /* a /* b */ secret */ 1 # 2 --secret\rFROM t", "SELECT ? # ? FROM t"},
	{PostgreSQL, "SELECT ARRAY[1,2,3], a IN ($1::int, $2::int) FROM t", "SELECT ARRAY[?], a IN (?::int) FROM t"},
	{PostgreSQL, `DECLARE "_curs_1" CURSOR FOR SELECT 1; FETCH 10 FROM c2`, "DECLARE ...; FETCH ..."},
	{PostgreSQL, `ALTER ROLE x PASSWORD 'secret'; SET app.user TO secret`, "ALTER ROLE ...; SET ..."},
	{PostgreSQL, "SELECT $" + strings.Repeat("a", 200) + "$ secret", "SELECT ? ..."},
}

func TestNormalising(t *testing.T) {
	for _, c := range normalised {
		if got := textOf(scan(NewScanner(c.dialect), c.query, len(c.query))); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}

func TestClassifying(t *testing.T) {
	const read, write, other = record.ReadStatement, record.WriteStatement, record.OtherStatement
	for _, c := range []struct {
		kind    record.StatementKind
		purpose usage.Purpose
		queries []string
	}{
		{read, usage.Work, []string{
			"select * from a", "(SELECT a FROM b) UNION (SELECT 1)", "SELECT (SELECT max(a) FROM shop.b)", "TABLE a",
			"WITH x AS (SELECT a FROM b FOR UPDATE) SELECT * FROM x", "SELECT replace(a, 'b', '') FROM c FOR UPDATE",
			"SELECT * FROM (a JOIN b ON true)", "SELECT * FROM pg_class, b JOIN c", "COPY a TO STDOUT", "CALL p(1)",
			"COPY (SELECT * FROM a) TO STDOUT", "SELECT * FROM product(1)", "SELECT 1 FROM ONLY a",
			"SELECT a INTO @b FROM c", "SELECT * FROM (SELECT 1) a, b", "SELECT * FROM pg_class, b",
			"SET STATEMENT a = 1 FOR TABLE b", "SELECT * FROM health.patients", "SELECT * FROM sys_user",
			"SELECT * FROM copy WHERE id = 1", "SELECT * FROM shop.merge", "SELECT * FROM pg_search_documents",
			"SELECT * FROM pg_temp.a",
		}},
		{read, usage.Uncertain, []string{"SELECT product(1)", "EXECUTE a(1)", "SELECT * FROM health_products"}},
		{write, usage.Work, []string{
			"INSERT INTO a SELECT * FROM b", "update a set b = 1", "DELETE FROM a", "REPLACE INTO a VALUES (1)",
			"WITH x AS (SELECT 1) INSERT INTO a TABLE x", "WITH x AS (DELETE FROM a RETURNING *) SELECT * FROM x",
			"COPY a (b) FROM STDIN", "LOAD DATA INFILE 'a' INTO TABLE b",
		}},
		{other, usage.Upkeep, []string{
			"", "SELECT 1", "/* ping */ select 1 from dual", "SELECT @@version, now()", "SET NAMES utf8", "BEGIN",
			"SELECT extract(epoch FROM now())", "SELECT GET_LOCK('a', 1) AS b", "SHOW TABLES FROM a",
			"SELECT oid FROM pg_type t JOIN pg_catalog.pg_namespace n ON true ORDER BY a, b",
			"SELECT a FROM information_schema.tables", "SELECT pg_catalog.set_config('a', 'b', false)",
			"SELECT 1 FROM (SELECT 1) a CROSS JOIN LATERAL (SELECT 2) b",
		}},
		{other, usage.Uncertain, []string{
			"SELECT * FROM health_check", "UPDATE heartbeat SET a = 1", "INSERT INTO app_healthcheck VALUES (1)",
			"CREATE TABLE a AS SELECT * FROM b", "EXPLAIN SELECT * FROM a",
		}},
	} {
		for _, query := range c.queries {
			for _, dialect := range []Dialect{MySQL, PostgreSQL} {
				if dialect == MySQL && strings.Contains(query, "pg_") {
					continue
				}
				got := scan(NewScanner(dialect), query, len(query))[0]
				if got.Kind != c.kind || got.Purpose != c.purpose {
					t.Errorf("%s: %q is %s with purpose %d", dialect, query, got.Kind, got.Purpose)
				}
			}
		}
	}
}

func TestOnlyMySQLHasASystemSchemaNamedSys(t *testing.T) {
	const query = "SELECT * FROM sys.users"
	for dialect, want := range map[Dialect]record.StatementKind{
		MySQL: record.OtherStatement, PostgreSQL: record.ReadStatement,
	} {
		if got := scan(NewScanner(dialect), query, len(query))[0].Kind; got != want {
			t.Errorf("in %s it is %s", dialect, got)
		}
	}
}

func TestTheHashTellsLiteralsApartAndIgnoresComments(t *testing.T) {
	s := NewScanner(MySQL)
	hash := func(query string) uint64 { return scan(s, query, 7)[0].Hash }
	start := "SELECT /* for Ann */ * FROM t WHERE a = '" + strings.Repeat("x", 2*maxText)
	if hash(start+"1'") == hash(start+"2'") {
		t.Error("two long statements that differ at the end have one hash")
	}
	if hash(start+"'") != hash("/* trace 7 */ "+strings.Replace(start, "Ann", "Robert", 1)+"'") {
		t.Error("comments change the hash")
	}
}

func TestALongStatementKeepsItsKindAndBothEnds(t *testing.T) {
	for columns, end := range map[int]string{500: "a FROM t WHERE b = ?", 500_000: ellipsis} {
		s := NewScanner(PostgreSQL)
		got := scan(s, "SELECT "+strings.Repeat("a, ", columns)+"a FROM t WHERE b = 1", 4096)[0]
		text := got.Text.Value()
		if got.Kind != record.ReadStatement || !strings.HasPrefix(text, "SELECT a") || !strings.HasSuffix(text, end) {
			t.Errorf("with %d columns: %s %s", columns, got.Kind, text)
		}
		if len(text) > 1100 || cap(s.text.text) > 2*maxText {
			t.Errorf("with %d columns, %d bytes are shown and %d held", columns, len(text), cap(s.text.text))
		}
	}
}

func FuzzAnySplitGivesTheSameStatements(f *testing.F) {
	for i, c := range normalised {
		f.Add(c.query, c.dialect == MySQL, uint8(i%3))
	}
	f.Fuzz(func(t *testing.T, query string, isMySQL bool, size uint8) {
		s := NewScanner(map[bool]Dialect{true: MySQL, false: PostgreSQL}[isMySQL])
		whole, split := scan(s, query, len(query)), scan(s, query, int(size))
		if !slices.Equal(whole, split) || !utf8.ValidString(textOf(whole)) {
			t.Errorf("got %q whole, and %q split", textOf(whole), textOf(split))
		}
	})
}

// A client escapes its strings for the server's real mode, which the Scanner may have wrong.
func FuzzNoStringIsShownInEitherMode(f *testing.F) {
	f.Add(`a\`, `b'c`, true, false, true)
	f.Add(`\'`, `*/;"`, false, true, false)
	f.Fuzz(func(t *testing.T, first, second string, isMySQL, serverEscapes, scannerEscapes bool) {
		escape := strings.NewReplacer(`'`, `''`)
		if serverEscapes {
			escape = strings.NewReplacer(`'`, `\'`, `\`, `\\`)
		}
		s := NewScanner(map[bool]Dialect{true: MySQL, false: PostgreSQL}[isMySQL])
		s.BackslashEscapes = scannerEscapes
		query := "SELECT '" + escape.Replace(first) + "', '" + escape.Replace(second+" secret "+first) + "' FROM t"
		if text := textOf(scan(s, query, len(query))); strings.Contains(text, "secret") {
			t.Errorf("%s became %s", query, text)
		}
	})
}
