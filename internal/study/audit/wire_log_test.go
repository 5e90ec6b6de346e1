package audit

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/record"
)

// onWire runs a test with a log of what a simulated service sends.
func onWire(t *testing.T, test func(*testing.T, *wireLog, *service)) {
	synctest.Test(t, func(t *testing.T) {
		s, w := soundService(), newWireLog()
		s.start()
		defer s.Close()
		w.attach(s.targets)
		test(t, w, s)
	})
}

func TestTheLogGivesCacheTrafficFromAnInstantOn(t *testing.T) {
	onWire(t, func(t *testing.T, w *wireLog, s *service) {
		s.read(t.Context(), "1")
		time.Sleep(time.Second)
		from := time.Now()
		s.read(t.Context(), "2")
		_, _ = s.call("SET", "lock:2", "1")
		s.write("2")

		got := w.since(from)
		var ops []keystats.Op
		for _, e := range got.events {
			ops = append(ops, e.op)
			if e.key.Name != "item:2" || e.isFill() != (e.ttl >= time.Hour) {
				t.Errorf("it has the event %+v", e)
			}
		}
		if !slices.Equal(ops, []keystats.Op{keystats.Miss, keystats.Write, keystats.Delete}) {
			t.Errorf("the operations are %v", ops)
		}
		if len(got.queries) != 2 || !got.queries[0].isRead || got.queries[1].isRead {
			t.Errorf("the queries are %+v", got.queries)
		}

		w.reset()
		if left := w.raw(); len(left.events)+len(left.queries) > 0 {
			t.Errorf("after a reset it has %+v", left)
		}
	})
}

func TestAFullLogSaysSoUntilItIsReset(t *testing.T) {
	w := newWireLog()
	w.queries = make([]query, maxLogged-1, maxLogged)
	for _, want := range []bool{false, true} {
		w.addQuery(selectItem, record.ReadStatement, 1)
		if w.overflowed() != want || len(w.raw().queries) != maxLogged {
			t.Errorf("with %d queries, overflowed is %t", len(w.raw().queries), w.overflowed())
		}
	}
	w.reset()
	if w.overflowed() {
		t.Error("it is still full after a reset")
	}
}

func TestOnlyTheChosenQueriesAreHeld(t *testing.T) {
	onWire(t, func(t *testing.T, w *wireLog, s *service) {
		g := newGate(0)
		w.holdQueries(g, func(statement string) bool { return statement == selectItem })
		answered := make(chan reply, 1)
		go func() { answered <- s.read(t.Context(), "1") }()
		time.Sleep(time.Minute)
		s.write("1")
		if len(answered) > 0 || len(g.held()) != 1 {
			t.Errorf("%d reads were answered, and %d queries held", len(answered), len(g.held()))
		}
		g.open()
		if got := <-answered; got.body != "item 1, version 0" {
			t.Errorf("got %+v, want the row as it was when the query was sent", got)
		}
	})
}
