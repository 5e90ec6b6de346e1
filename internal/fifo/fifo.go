// Package fifo is a queue that grows a block at a time. One that doubled would
// stall its callers for 100 ms just as a backlog of 300,000 requests builds up.
package fifo

import "slices"

const (
	blockSize = 1024
	// mostSpare blocks are kept, so that a queue that swells and drains with every
	// pause of its reader makes no garbage.
	mostSpare = 32
)

// A Queue is first in, first out. The zero value is empty.
type Queue[T any] struct {
	blocks  [][]T // a lone block starts short, since most queues stay so
	spare   [][]T
	head, n uint
}

// Len is the number of items.
func (q *Queue[T]) Len() int { return int(q.n) }

// At points to the ith item from the front, until the next Push.
func (q *Queue[T]) At(i int) *T {
	at := q.head + uint(i)
	return &q.blocks[at/blockSize][at%blockSize]
}

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if at := q.head + q.n; at/blockSize == uint(len(q.blocks)) || at == uint(len(q.blocks[0])) && at < blockSize {
		q.grow()
	}
	*q.At(int(q.n)) = item
	q.n++
}

func (q *Queue[T]) grow() {
	switch {
	case len(q.blocks) == 0:
		q.blocks = [][]T{make([]T, 1)}
	case len(q.blocks) == 1 && len(q.blocks[0]) < blockSize:
		first := q.blocks[0]
		if q.n > q.head {
			q.blocks[0] = make([]T, 2*len(first))
		}
		copy(q.blocks[0], first[q.head:])
		clear(first[q.n:])
		q.head = 0
	case len(q.spare) > 0:
		last := len(q.spare) - 1
		q.blocks, q.spare = append(q.blocks, q.spare[last]), slices.Delete(q.spare, last, last+1)
	default:
		q.blocks = append(q.blocks, make([]T, blockSize))
	}
}

// Pop takes the item at the front.
func (q *Queue[T]) Pop() T {
	var none T
	front := q.At(0)
	item := *front
	*front = none
	q.head++
	if q.n--; q.n == 0 {
		q.head = 0 // so that a short queue stays in the same few cache lines
	} else if q.head == blockSize {
		if len(q.spare) < mostSpare {
			q.spare = append(q.spare, q.blocks[0])
		}
		q.blocks[0] = nil
		q.blocks, q.head = q.blocks[1:], 0
	}
	return item
}
