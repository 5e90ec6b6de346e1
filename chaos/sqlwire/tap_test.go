package sqlwire

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cachedrill/cachedrill/record"
)

func TestATapSeesReadsAndWritesAndTellsIdenticalOnes(t *testing.T) {
	observer, stats := startObserver()
	defer observer.Close()
	var texts []string
	var kinds []record.StatementKind
	var identities []uint64
	stats.SetTap(func(text string, kind record.StatementKind, identity uint64) func() {
		texts, kinds, identities = append(texts, text), append(kinds, kind), append(identities, identity)
		return nil
	})
	talk := postgresLogin()
	for _, query := range []string{
		"SELECT a FROM items WHERE id = 1", "BEGIN", "SELECT a FROM items WHERE id = 2",
		"SELECT a FROM items WHERE id = 1", "UPDATE items SET a = 1", "COMMIT",
	} {
		talk = append(talk, messages(&pgproto3.Query{String: query}), oneRow)
	}
	talk.play(t, observer, 7)

	const read, write = record.ReadStatement, record.WriteStatement
	if !slices.Equal(kinds, []record.StatementKind{read, read, read, write}) {
		t.Fatalf("it saw %q, of the kinds %v", texts, kinds)
	}
	if texts[0] != selectItem || texts[1] != selectItem {
		t.Errorf("it saw %q", texts)
	}
	if identities[0] == identities[1] || identities[0] != identities[2] {
		t.Errorf("the identities are %x", identities)
	}
}

func TestATapHoldsTheAnswerAndNotTheQuery(t *testing.T) {
	for name, talk := range map[string]dialogue{
		"PostgreSQL": postgresLogin(getItems, oneRow),
		"MySQL":      mysqlLogin(0, command("\x03TABLE a"), answer("\x01", column, eof, emptyString, eof)),
	} {
		synctest.Test(t, func(t *testing.T) {
			observer, stats := startObserver()
			defer observer.Close()
			opened, holds := make(chan struct{}), 0
			stats.SetTap(func(string, record.StatementKind, uint64) func() {
				return func() {
					holds++
					<-opened
				}
			})
			last := len(talk) - 1
			talk[:last].play(t, observer, 7)

			answered := make(chan struct{}, 1)
			go func() {
				dialogue{"", talk[last]}.play(t, observer, 7)
				answered <- struct{}{}
			}()
			synctest.Wait()
			if len(answered) > 0 || stats.Counts()[record.DBQueries] > 0 {
				t.Errorf("%s: the answer was not held", name)
			}
			close(opened)
			<-answered
			if queries := stats.Counts()[record.DBQueries]; holds != 1 || queries != 1 {
				t.Errorf("%s: %d holds, and %d queries answered", name, holds, queries)
			}
		})
	}
}
