package target

// A ring is a queue that takes memory only as it first needs it.
type ring[T any] struct {
	items        []T // a power of two long
	head, length int
}

func (r *ring[T]) at(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }

func (r *ring[T]) push(item T) {
	if r.length == len(r.items) {
		grown := make([]T, max(2*r.length, 4))
		copy(grown[copy(grown, r.items[r.head:]):], r.items[:r.head])
		r.items, r.head = grown, 0
	}
	*r.at(r.length) = item
	r.length++
}

func (r *ring[T]) pop() T {
	var none T
	item := r.items[r.head]
	r.items[r.head] = none
	r.head = (r.head + 1) & (len(r.items) - 1)
	if r.length--; r.length == 0 {
		r.head = 0 // so that a short queue stays in the same few cache lines
	}
	return item
}
