package target

import (
	"testing"

	"pgregory.net/rapid"
)

// However workers take chunks and give them back, the next call handed out is the oldest that none of them holds.
func TestCallQueueHandsOutTheOldestCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q callQueue[int]
		var held []*chunk[int]
		queued, pushed := map[int]bool{}, 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 3*chunkSize).Draw(t, "calls") {
					q.push(&Call[int]{Tag: pushed})
					queued[pushed] = true
					pushed++
				}
			},
			"take": func(t *rapid.T) {
				if q.len == 0 {
					t.Skip()
				}
				c := q.take()
				for _, call := range c.calls[c.next:c.end] {
					delete(queued, call.Tag)
				}
				for tag := range queued {
					if tag < c.calls[c.end-1].Tag {
						t.Fatalf("call %d was handed out before call %d", c.calls[c.end-1].Tag, tag)
					}
				}
				held = append(held, c)
			},
			"serve some and give back": func(t *rapid.T) {
				if len(held) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(held)-1).Draw(t, "worker")
				c := held[i]
				held = append(held[:i], held[i+1:]...)
				for range rapid.IntRange(1, c.len()).Draw(t, "served") {
					c.pop()
				}
				for _, call := range c.calls[c.next:c.end] {
					queued[call.Tag] = true
				}
				q.giveBack(c)
			},
			"": func(t *rapid.T) {
				if q.len != len(queued) {
					t.Fatalf("the length is %d, want %d", q.len, len(queued))
				}
			},
		})
	})
}
