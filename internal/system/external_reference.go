package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/system/checker"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/httpapi"
)

// writeCountTimeout is how long the service has to say how many writes it has had.
const writeCountTimeout = 250 * time.Millisecond

// externalReference is a `cachedrill serve` that the scenario names with target.reference.
// It gives its own counters and takes faults over HTTP, and its answers are checked.
//
// Earlier runs and other shards may have written to it, and then any version of any valid
// ID may be right. But if it has had no write when the run starts, and no other shard will
// send one, the checker sees every write, as it does when the run builds the service.
type externalReference struct {
	external
	checker  *checker.Checker
	sawWrong atomic.Bool
}

func (e *externalReference) Capabilities() Capabilities {
	can := e.capabilities(e.sources(), func(record.Metric) string {
		return "cachedrill serve gives its own counters, not its servers'"
	})
	can.Faults, can.ModelledDatabase = withAdminFaults(can.Faults), true
	return can
}

func (e *externalReference) sources() map[record.Metric]string {
	sources := e.processSources()
	sources[record.QueueLength] = serviceCounters
	for _, figure := range record.ServerCounts {
		if !slices.Contains(redisFigures, figure) {
			sources[figure] = serviceCounters
		}
	}
	return sources
}

func (e *externalReference) Start(ctx context.Context, run Run) (Info, error) {
	if err := e.start(ctx, run, e.sources()); err != nil {
		return Info{}, err
	}
	if e.isFirstShard() {
		e.connectAdmin(e.origin.String())
	}
	e.checker = checker.New(e.variant.Data, true, run.Generator.Now)
	e.info.ArmTime = writeCountTimeout
	return e.info, nil
}

// Arm lets the checker count the run's writes, if they will be the only ones.
func (e *externalReference) Arm(ctx context.Context, _ time.Time) error {
	if othersWrite := e.provider.Shard.Count > 1 && hasWrites(e.scenario); othersWrite {
		return nil
	}
	if writes, known := e.writesSoFar(ctx); known && writes == 0 {
		e.checker.CountWrites(e.run.Generator)
	}
	return nil
}

func (e *externalReference) writesSoFar(ctx context.Context) (writes int64, known bool) {
	ctx, cancel := context.WithTimeout(ctx, writeCountTimeout)
	defer cancel()
	client := httpapi.NewClient(e.origin.String())
	defer client.Close()
	stats, err := client.Stats(ctx)
	writes, counted := stats.Counts[record.DBWrites]
	return writes, err == nil && counted
}

func (e *externalReference) Driver() loadgen.Driver {
	return drivers.New(e.target.HTTP, func(r loadgen.Request, status int, body []byte) loadgen.Result {
		result := e.checker.JudgeHTTP(r, status, body)
		if result.Outcome == loadgen.Wrong {
			e.sawWrong.Store(true)
		}
		return result
	})
}

// Finish makes the run invalid if its wrong answers may be no fault of the service. It
// asks the service only when there are some, since asking adds to the service's counts.
func (e *externalReference) Finish(ctx context.Context) Remarks {
	ctx = context.WithoutCancel(ctx) // an interrupted run needs the explanation too
	if e.checker.SawUnwritten() {
		if writes, known := e.writesSoFar(ctx); !known || writes > e.checker.WritesSent() {
			e.addProblem(errors.New("the service gave versions that this run did not write, " +
				"and something else may have written to it, so its answers cannot be checked"))
		}
	}
	if last := int64(e.variant.Data.Products); e.sawWrong.Load() && e.answersWrongly(ctx, last) {
		e.addProblem(fmt.Errorf("the service's product %d is not the scenario's, so its answers cannot be checked; "+
			"give cachedrill serve the same data and --scale", last))
	}
	return e.external.Finish(ctx)
}

// answersWrongly asks for one product. It reports false if there is no answer.
func (e *externalReference) answersWrongly(ctx context.Context, id int64) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := e.get(ctx, strings.ReplaceAll(e.url, "{key}", strconv.FormatInt(id, 10)))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(e.target.MaxBody)))
	return err == nil && e.checker.JudgeHTTP(loadgen.Request{ID: id}, reply.StatusCode, body).Outcome == loadgen.Wrong
}
