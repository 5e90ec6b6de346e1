// Package fifo is a queue that grows a block at a time. One that doubled would
// stall its callers for 100 ms just as a backlog of 300,000 requests builds up.
package fifo

import "slices"

const (
	blockSize = 1024
	// maxFreeBlocks blocks are kept, so that a queue that swells and drains with every
	// pause of its reader makes no garbage.
	maxFreeBlocks = 32
)

// A Queue is first in, first out. The zero value is empty.
type Queue[T any] struct {
	// Each block holds blockSize items, except that a lone block starts with one and doubles, since most queues stay
	// short.
	blocks [][]T
	free   [][]T // emptied blocks, for reuse
	head   uint  // the index of the front item in the first block
	n      uint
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
	if q.head+q.n == q.capacity() {
		q.grow()
	}
	*q.At(int(q.n)) = item
	q.n++
}

// capacity counts the places in the blocks, including those before head.
func (q *Queue[T]) capacity() uint {
	if len(q.blocks) == 1 {
		return uint(len(q.blocks[0]))
	}
	return uint(len(q.blocks)) * blockSize
}

// grow makes room for one more item at the back.
func (q *Queue[T]) grow() {
	switch {
	case len(q.blocks) == 0:
		q.blocks = [][]T{make([]T, 1)}
	case len(q.blocks) == 1 && len(q.blocks[0]) < blockSize:
		// Move the items to the start: of a block twice the size, if they fill over half of this one.
		first := q.blocks[0]
		if q.n > q.head {
			q.blocks[0] = make([]T, 2*len(first))
		}
		copy(q.blocks[0], first[q.head:])
		clear(first[q.n:])
		q.head = 0
	case len(q.free) > 0:
		last := len(q.free) - 1
		q.blocks, q.free = append(q.blocks, q.free[last]), slices.Delete(q.free, last, last+1)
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
	q.n--
	if q.n == 0 {
		q.head = 0 // so that a short queue stays in the same few cache lines
	} else if q.head == blockSize {
		if len(q.free) < maxFreeBlocks {
			q.free = append(q.free, q.blocks[0])
		}
		q.blocks[0] = nil
		q.blocks, q.head = q.blocks[1:], 0
	}
	return item
}
