package loadgen_test

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// toyDriver drives a pretend service that has only the even IDs.
type toyDriver struct{}

func (toyDriver) Drive(ctx context.Context, pacer *loadgen.Pacer) error {
	pacer.Notef("The service was a toy.")
	for ctx.Err() == nil {
		now := pacer.Now()
		for _, request := range pacer.Due(now, 100) {
			pacer.Sending(&request)
			// The load is open-loop, so the loop must not wait for an answer.
			go func() {
				result := ask(request.ID)
				pacer.Report(&request, result, pacer.Now())
			}()
		}
		time.Sleep(pacer.NextWake(now) - pacer.Now())
	}
	return nil
}

// ask is where a real driver would use the network.
func ask(id int64) loadgen.Result {
	if id%2 != 0 {
		return loadgen.Result{Outcome: loadgen.Failed, Cause: loadgen.Refused, Reason: "odd ID"}
	}
	return loadgen.Result{Outcome: loadgen.OK}
}

// A whole driver, and a run through it.
func ExampleDriver() {
	generator, err := loadgen.New(loadgen.Plan{
		Streams: []loadgen.Stream{
			{Name: "even", Rate: loadgen.Steady(200), Arrivals: "uniform", Keys: loadgen.Keys{IDs: []string{"2"}}},
			{Name: "odd", Rate: loadgen.Steady(50), Arrivals: "uniform", Keys: loadgen.Keys{IDs: []string{"3"}}},
		},
		Duration: 100 * time.Millisecond, Interval: time.Second, Timeout: 10 * time.Second,
	})
	if err != nil {
		panic(err)
	}
	start := time.Now().Add(200 * time.Millisecond)
	err = generator.Run(context.Background(), start, toyDriver{}, func(interval record.Interval) {
		even, odd := interval.Streams[0], interval.Streams[1]
		fmt.Println("ok:", even.Counts[record.OK], "failed:", odd.Causes)
	})
	fmt.Println(generator.Notes(), err)
	// Output:
	// ok: 20 failed: map[odd ID:5]
	// [The service was a toy.] <nil>
}
