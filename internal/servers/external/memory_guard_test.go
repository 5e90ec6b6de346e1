package external

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// guardOf guards one node whose memory the test sets.
func guardOf(memory *nodeMemory, unreadable *error) *MemoryGuard {
	read := func(context.Context) (nodeMemory, error) { return *memory, *unreadable }
	return newMemoryGuard([]*guardedNode{{addr: "node", share: 1, read: read, last: *memory}})
}

func TestAWriterStopsAtTheCeilingWithoutAnyPoll(t *testing.T) {
	for name, unreadable := range map[string]error{"read": nil, "silent": errors.New("no answer")} {
		t.Run(name, func(t *testing.T) {
			memory := nodeMemory{used: 500, limit: 1000}
			guard := guardOf(&memory, &unreadable)
			check(t, guard.Fits(400))
			wantError(t, guard.Fits(401), "can spare")
			for memory.used < memory.limit && guard.Reserve(10) == nil {
				memory.used += 10
				guard.Release(10, 10)
			}
			if memory.used != 900 {
				t.Errorf("stopped at %d bytes, want 900", memory.used)
			}
			wantError(t, guard.Err(), "stopped before Redis could evict")
		})
	}
}

func TestUnansweredCommandsCountAgainstTheRoom(t *testing.T) {
	guard := guardOf(&nodeMemory{used: 500, limit: 1000}, new(error))
	check(t, guard.Reserve(300))
	guard.Release(300, 0)
	check(t, guard.Reserve(300))
	wantError(t, guard.Reserve(300), "stopped before")
}

func TestARunMakesWayWhenTheOwnerFillsRedis(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := nodeMemory{used: 600, limit: 1000}
		guard := guardOf(&memory, new(error))
		memory.used = 950
		began := time.Now()
		guard.watch(t.Context())
		if waited := time.Since(began); guard.Err() == nil || waited != 100*time.Millisecond {
			t.Errorf("got %v after %v", guard.Err(), waited)
		}
	})
}
