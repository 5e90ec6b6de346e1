package runner_test

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// served starts the reference service, as cachedrill serve does.
func (d *drill) served(data string) (target string) {
	yaml := baseScenario + "database: {query_time: 0s}\nservice: {redis: {timeout: 5s}}\ndata: " + data
	document, err := scenarios.Parse("serve.yaml", d.dir, []byte(yaml))
	if err != nil {
		d.Fatal(err)
	}
	s, err := document.Resolve(scenarios.Options{})
	listener, listenErr := runner.Listen("0")
	if err := errors.Join(err, listenErr); err != nil {
		d.Fatal(err)
	}
	announced, announce := io.Pipe()
	var serving sync.WaitGroup
	d.Cleanup(serving.Wait)
	serving.Go(func() {
		provider := system.NewProvider(system.Options{Redis: "embedded", DB: "embedded"})
		defer provider.Close()
		announce.CloseWithError(provider.Serve(d.Context(), s, "", listener, announce))
	})
	if _, err := announced.Read(make([]byte, 1024)); err != nil {
		d.Fatal(err)
	}
	return fmt.Sprintf("target: {url: 'http://%v/products/{key}', reference: true}\n", listener.Addr())
}

func TestTargetWritesOfOtherShardsAndRunsAreNotWrong(t *testing.T) {
	yaml := newDrill(t).served("{products: 5}") + "data: {products: 5}\npause: 0s"
	// Half of the IDs do not exist until some shard writes them.
	sets := []string{"traffic.shoppers.keys.uniform=10", "traffic.shoppers.writes=30%"}
	shards, start := []*drill{newDrill(t), newDrill(t)}, time.Now().Add(time.Second)
	var running sync.WaitGroup
	for i, d := range shards {
		d.Shard, d.StartAt = record.Shard{Index: i, Count: len(shards)}, start
		running.Go(func() {
			if err := d.try(t.Context(), yaml, sets...); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if t.Failed() {
		return
	}
	for _, d := range shards {
		w := record.NewWindow(d.rec.Runs[0].Intervals)
		if w.Count(record.Wrong) > 0 || w.Count(record.Writes) == 0 || w.Count(record.OK) == 0 {
			t.Errorf("%d wrong, %d writes:\n%s", w.Count(record.Wrong), w.Count(record.Writes), &d.log)
		}
	}
	reader := newDrill(t)
	if w := reader.run(verdict.NotJudged, yaml, sets[0]); w.Count(record.OK, record.NotFound) != 100 {
		t.Error(&reader.log)
	}
}

func TestTargetOtherDataIsInvalidNotWrong(t *testing.T) {
	target := newDrill(t).served("{products: 5}")
	for _, data := range []string{"{products: 50}", "{products: 5, value_size: 1KB}"} {
		d := newDrill(t)
		d.run(verdict.Invalid, target+"data: "+data)
		d.said("give cachedrill serve the same data")
	}
}
