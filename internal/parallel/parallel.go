// Package parallel spreads a loop over the machine's cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls do for each of 0..n-1, on all cores, and returns when every call has.
//
// Each core takes the next index when it is free, and the caller works as one of them. A
// goroutine for each call, as errgroup starts, would cost too much where the calls are short.
func For(n int, do func(i int)) {
	var taken atomic.Int64
	work := func() {
		for {
			i := int(taken.Add(1)) - 1
			if i >= n {
				return
			}
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
