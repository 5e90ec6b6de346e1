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

// standaloneReference is a `cachedrill serve` that the scenario names with target.reference.
// It gives its own counters and takes faults over HTTP, and its answers are checked.
//
// Earlier runs and other shards may have written to it, and then any version of any valid
// ID may be right. But if it has had no write when the run starts, and no other shard will
// send one, the checker sees every write, as it does when the run builds the service.
type standaloneReference struct {
	standalone
	checker  *checker.Checker
	sawWrong atomic.Bool
}

func (s *standaloneReference) Capabilities() Capabilities {
	can := s.capabilities(s.sources(), func(record.Metric) string {
		return "cachedrill serve gives its own counters, not its servers'"
	})
	can.Faults, can.ModelledDatabase = s.withAdminFaults(can.Faults), true
	return can
}

func (s *standaloneReference) sources() map[record.Metric]string {
	sources := s.processSources()
	sources[record.QueueLength] = serviceCounters
	for _, figure := range record.ServerCounts {
		if !slices.Contains(redisFigures, figure) && !slices.Contains(record.WireCounts, figure) {
			sources[figure] = serviceCounters
		}
	}
	return sources
}

func (s *standaloneReference) Start(ctx context.Context, run Run) (Info, error) {
	if err := s.start(ctx, run, s.sources()); err != nil {
		return Info{}, err
	}
	if s.isFirstShard() {
		s.connectAdmin(s.origin.String())
	}
	s.checker = checker.New(s.variant.Data, true, run.Generator.Now)
	s.info.ArmTime = writeCountTimeout
	return s.info, nil
}

// Arm lets the checker count the run's writes, if they will be the only ones.
func (s *standaloneReference) Arm(ctx context.Context, _ time.Time) error {
	if othersWrite := s.provider.Shard.Count > 1 && hasWrites(s.scenario); othersWrite {
		return nil
	}
	if writes, known := s.writesSoFar(ctx); known && writes == 0 {
		s.checker.CountWrites(s.run.Generator)
	}
	return nil
}

func (s *standaloneReference) writesSoFar(ctx context.Context) (writes int64, known bool) {
	ctx, cancel := context.WithTimeout(ctx, writeCountTimeout)
	defer cancel()
	client := httpapi.NewClient(s.origin.String())
	defer client.Close()
	stats, err := client.Stats(ctx)
	writes, counted := stats.Counts[record.DBWrites]
	return writes, err == nil && counted && !stats.Shared // other processes count their own
}

func (s *standaloneReference) Driver() loadgen.Driver {
	return drivers.New(s.target.HTTP, func(r loadgen.Request, status int, body []byte) loadgen.Result {
		result := s.checker.JudgeHTTP(r, status, body)
		if result.Outcome == loadgen.Wrong {
			s.sawWrong.Store(true)
		}
		return result
	})
}

// Finish makes the run invalid if its wrong answers may be no fault of the service. It
// asks the service only when there are some, since asking adds to the service's counts.
func (s *standaloneReference) Finish(ctx context.Context) Remarks {
	ctx = context.WithoutCancel(ctx) // an interrupted run needs the explanation too
	if s.checker.SawUnwritten() {
		if writes, known := s.writesSoFar(ctx); !known || writes > s.checker.WritesSent() {
			s.addProblem(errors.New("the service gave versions that this run did not write, " +
				"and something else may have written to it, so its answers cannot be checked"))
		}
	}
	if last := int64(s.variant.Data.Products); s.sawWrong.Load() && s.answersWrongly(ctx, last) {
		s.addProblem(fmt.Errorf("the service's product %d is not the scenario's, so its answers cannot be checked; "+
			"give cachedrill serve the same data and --scale", last))
	}
	return s.standalone.Finish(ctx)
}

// answersWrongly asks for one product. It reports false if there is no answer.
func (s *standaloneReference) answersWrongly(ctx context.Context, id int64) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := s.get(ctx, strings.ReplaceAll(s.url, "{key}", strconv.FormatInt(id, 10)))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(s.target.MaxBody)))
	return err == nil && s.checker.JudgeHTTP(loadgen.Request{ID: id}, reply.StatusCode, body).Outcome == loadgen.Wrong
}
