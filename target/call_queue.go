package target

import (
	"cmp"
	"slices"

	"github.com/cachedrill/cachedrill/internal/fifo"
)

const (
	// chunkSize is the most calls that a worker takes from the queue at once.
	chunkSize = 32
	// maxFreeChunks are kept for reuse, so that a queue that swells and drains makes no garbage.
	maxFreeChunks = 1024
)

// A chunk is calls that arrived one after another. It belongs to the queue or to one worker.
type chunk[T any] struct {
	sequence  uint64 // chunks are numbered as they are made
	next, end int    // calls[next:end] are still to be served
	calls     [chunkSize]Call[T]
}

func (c *chunk[T]) len() int { return c.end - c.next }

func (c *chunk[T]) pop() Call[T] {
	call := c.calls[c.next]
	c.calls[c.next] = Call[T]{} // or a chunk that is kept for reuse would keep the tag alive
	c.next++
	return call
}

// A callQueue is a first-in, first-out queue that hands out its calls a chunk at a time, and takes back what a
// worker leaves unserved. It is not safe for concurrent use. The zero value is empty.
type callQueue[T any] struct {
	len      int
	returned []*chunk[T] // oldest first, and all older than those in fresh
	fresh    fifo.Queue[*chunk[T]]
	free     []*chunk[T]
	made     uint64
}

func (q *callQueue[T]) push(call *Call[T]) {
	if q.fresh.Len() == 0 || q.last().end == chunkSize {
		q.fresh.Push(q.newChunk())
	}
	last := q.last()
	last.calls[last.end] = *call
	last.end++
	q.len++
}

func (q *callQueue[T]) last() *chunk[T] { return *q.fresh.At(q.fresh.Len() - 1) }

func (q *callQueue[T]) newChunk() (c *chunk[T]) {
	if last := len(q.free) - 1; last >= 0 {
		c, q.free = q.free[last], q.free[:last]
	} else {
		c = new(chunk[T])
	}
	q.made++
	c.sequence, c.next, c.end = q.made, 0, 0
	return c
}

// take removes the oldest calls. The queue must not be empty.
func (q *callQueue[T]) take() (c *chunk[T]) {
	if len(q.returned) > 0 {
		c = q.returned[0]
		q.returned = slices.Delete(q.returned, 0, 1)
	} else {
		c = q.fresh.Pop()
	}
	q.len -= c.len()
	return c
}

// giveBack ends a worker's hold on a chunk. Calls that are left in it regain their place in the queue.
func (q *callQueue[T]) giveBack(c *chunk[T]) {
	if c.len() == 0 {
		if len(q.free) < maxFreeChunks {
			q.free = append(q.free, c)
		}
		return
	}
	place, _ := slices.BinarySearchFunc(q.returned, c, func(a, b *chunk[T]) int {
		return cmp.Compare(a.sequence, b.sequence)
	})
	q.returned = slices.Insert(q.returned, place, c)
	q.len += c.len()
}
