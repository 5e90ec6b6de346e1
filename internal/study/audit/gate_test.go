package audit

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// arrive sends something to a gate, and counts it once it has passed.
func arrive(g *gate, passed *atomic.Int64) {
	if wait := g.admit(); wait != nil {
		wait()
	}
	passed.Add(1)
}

func TestAGateHoldsUpToItsLimitUntilItOpens(t *testing.T) {
	for limit, held := range map[int]int{0: 5, 1: 1, 3: 3} {
		synctest.Test(t, func(t *testing.T) {
			g, undone := newGate(limit), 0
			g.onOpen = func() { undone++ }
			var passed atomic.Int64
			for range 5 {
				go arrive(g, &passed)
			}
			time.Sleep(time.Hour)
			if int(passed.Load()) != 5-held {
				t.Errorf("with a limit of %d, %d passed while it was closed", limit, passed.Load())
			}

			opened := g.open()
			time.Sleep(time.Hour)
			arrive(g, &passed)
			if again := g.open(); !again.Equal(opened) || undone != 1 {
				t.Errorf("it opened at %s and at %s, and was undone %d times", opened, again, undone)
			}
			if passed.Load() != 6 || len(g.held()) != held {
				t.Errorf("with a limit of %d, %d passed, and it had held %d", limit, passed.Load(), len(g.held()))
			}
		})
	}
}

func TestAGateAwaitsAFillThatComesJustAfterTheAnswer(t *testing.T) {
	const answeredAfter = time.Second
	for arrives, want := range map[time.Duration]bool{
		0: true, answeredAfter + 150*time.Millisecond: true, answeredAfter + time.Second: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			g, script := newGate(0), &pendingScript{done: make(chan struct{})}
			defer g.open()
			time.AfterFunc(answeredAfter, func() { close(script.done) })
			time.AfterFunc(arrives, func() { arrive(g, new(atomic.Int64)) })
			if got := g.awaitFirst(t.Context(), script); got != want {
				t.Errorf("an arrival after %s was seen: %t", arrives, got)
			}
		})
	}
}

func TestAGateAwaitsQuietButNotForEver(t *testing.T) {
	const gap, quiet, longest = 100 * time.Millisecond, 200 * time.Millisecond, 700 * time.Millisecond
	for arrivals, want := range map[int]time.Duration{1: quiet, 4: 3*gap + quiet, 20: longest} {
		synctest.Test(t, func(t *testing.T) {
			g, began := newGate(0), time.Now()
			for i := range arrivals {
				time.AfterFunc(time.Duration(i)*gap, func() { g.admit() })
			}
			synctest.Wait()
			g.awaitQuiet(t.Context(), quiet, longest)
			if took := time.Since(began); took < want || took > want+2*pollPeriod {
				t.Errorf("with %d arrivals it waited %s, want %s", arrivals, took, want)
			}
		})
	}
}
