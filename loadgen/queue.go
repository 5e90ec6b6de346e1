package loadgen

// A queue is a ring that grows. The zero value is empty.
type queue[T any] struct {
	ring    []T // its length is a power of two
	head, n int
}

func (q *queue[T]) len() int { return q.n }

// at points to the ith from the front, until the next push.
func (q *queue[T]) at(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *queue[T]) push(v T) {
	if q.n == len(q.ring) {
		ring := make([]T, max(1, 2*q.n))
		copy(ring[copy(ring, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = ring, 0
	}
	*q.at(q.n) = v
	q.n++
}

func (q *queue[T]) pop() T {
	v := *q.at(0)
	q.head, q.n = (q.head+1)&(len(q.ring)-1), q.n-1
	return v
}
