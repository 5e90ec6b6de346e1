package sqlstats

import (
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"
	"unique"

	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/record"
)

func read(text string) sqltext.Statement {
	return sqltext.Statement{Text: unique.Make(text), Kind: record.ReadStatement}
}

func newConn() (*Stats, *Conn) {
	stats := New()
	conn := stats.NewConn(usage.NewTracker())
	conn.Dialect = sqltext.MySQL
	return stats, conn
}

func TestEachOutcomeIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stats, conn := newConn()
		if stats.Profile() != nil {
			t.Error("there is a profile of no traffic")
		}
		conn.Finish(conn.Send(read("settling"), 9), Answered)
		stats.BeginMeasuring()

		var queries []Query
		for range 4 {
			queries = append(queries, conn.Send(read("a"), 1))
		}
		unprepared := conn.Prepare(read("never valid"))
		time.Sleep(time.Second)
		for i, outcome := range []Outcome{Answered, NoRow, Refused, Unanswered} {
			conn.Finish(queries[i], outcome)
		}
		conn.FailToPrepare(unprepared, Unanswered)

		want := map[record.Metric]int64{
			record.DBSent: 6, record.DBQueries: 3, record.DBNotFound: 1, record.DBErrors: 3, record.DBWrites: 0,
			record.DBDistinct: 2, record.DBHottest: 4, record.DBReplies: 4, record.DBWaitTime: 3e6,
		}
		if got := stats.Counts(); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		profile := stats.Profile()
		a, other := profile.Statements[0], profile.Statements[1]
		if a.Count != 2 || a.NotFound != 1 || a.Errors != 2 || a.MostIdentical != 4 || a.Time != 4*time.Second ||
			other.Text != record.OtherStatements || other.Errors != 1 || profile.MostAtOnce != 4 {
			t.Errorf("got %+v", profile)
		}
		if median := a.Latency.Percentile(50); (median - time.Second).Abs() > time.Second/100 {
			t.Errorf("the median wait is %v", median)
		}
	})
}

func TestQueriesThatWaitWhenAReaderGivesUpAreNoErrors(t *testing.T) {
	stats, conn := newConn()
	query := conn.Send(read("a"), 0)
	conn.GiveUp(Malformed)
	conn.Finish(query, Unanswered)
	if stats.Counts()[record.DBErrors] != 0 || stats.waiting != 0 || stats.Unreadable() != Malformed {
		t.Errorf("got %v, with %d waiting", stats.Counts(), stats.waiting)
	}
}

func TestAnyVarietyOfStatementsIsBoundedAndAddsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total = 4 * maxRows
		stats, conn := newConn()
		for i := range total {
			conn.Finish(conn.Send(read(fmt.Sprint(i%(2*maxRows))), uint64(i)), Answered)
		}
		var counted int64
		statements := stats.Profile().Statements
		for _, statement := range statements {
			counted += statement.Count
		}
		if counted != total || stats.Counts()[record.DBDistinct] != total || len(statements) != shownRows+1 {
			t.Errorf("%d rows add up to %d, beside %v", len(statements), counted, stats.Counts())
		}
		if len(stats.table.rows) > maxRows || len(stats.identical) > 0 {
			t.Error("a table has outgrown its limit")
		}
	})
}

func TestARegistryKeepsWhatIsUsed(t *testing.T) {
	var r Registry[int, int]
	for i := range 3 * generationSize {
		r.Put(i, &i)
		if r.Get(0) == nil {
			t.Fatalf("an entry in use was forgotten after %d others", i)
		}
	}
	if r.Get(1) != nil || !r.Forgot() {
		t.Error("an unused entry was kept, or its loss was not reported")
	}
}
