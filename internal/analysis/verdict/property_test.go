package verdict_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// These tests generate a service and a scenario together. The right verdict is
// known from how the pair was made, and nothing here computes it: harm is put
// where one limit, the witness, is looking, and nothing that tolerates harm is put
// there; or the service is dead where no limit looks. The witness itself is usually one that a dead service would meet.

// A run is three phases of four ticks.
const (
	phaseTicks = 4
	runTicks   = 3 * phaseTicks
	everywhere = -1 // in place of a phase or a stream
)

var (
	phaseNames  = []string{"calm", "peak", "after"}
	streamNames = []string{"pages", "checkout", "scraper"}
	harmKinds   = []string{"dead", "partly dead", "404", "slow", "intermittent"}
	badOutcomes = []record.Metric{record.Failed, record.TimedOut, record.Degraded}

	latencyLimits = []string{"p90, below: 200ms", "p99, below: 200ms", "p99.9, below: 200ms", "max, below: 200ms"}
	clientLimits  = []string{
		"p50, below: 4s", "p99, below: 4s", "mean, below: 4s", "max, below: 30s",
		"timed_out, below: 1, total: true", "wrong, below: 1, total: true", "retries, below: 1",
	}
	serverLimits = []string{
		"db_demand, below: 500", "db_wanted, below: 500", "db_queries, below: 100k, total: true",
		"redis_hit_ratio, above: 90%", "service_cpu, below: 2", "service_memory, below: 1GB", "redis_commands, below: 9k",
	}
	// A strict limit is about failures, but allows too few to excuse any harm made here.
	strictLimits = []string{"availability, above: 99%", "availability, above: 0.95", "failed, below: 2%"}
)

const (
	pages = iota
	checkout
	scraper // asks for keys that do not exist
)

// A place is a phase and a stream, either of which may be everywhere.
type place struct{ phase, stream int }

func (p place) holds(tick, stream int) bool {
	return (p.phase == everywhere || p.phase == tick/phaseTicks) && (p.stream == everywhere || p.stream == stream)
}

// A trial is a service and a scenario for it.
type trial struct {
	kind    string // of harm; empty if the service is sound
	harmed  place
	outcome record.Metric // of a request that is lost
	// outage is where a sound service is dead because its scenario asks for that.
	outage *place
	stray  *int // the stream in which a sound service fails one request in the whole run
	expect []string
}

// A generator makes trials for a simulated service, or for one on a socket. That
// has no server figures, and no harm that depends on the clock.
type generator struct {
	*rand.Rand
	tick      time.Duration
	simulated bool
}

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) place() place { return place{g.IntN(4) - 1, g.IntN(4) - 1} }

func (g generator) write(limit string, p place, mayRepeat bool) string {
	text := "{metric: " + limit
	if p.phase != everywhere {
		text += ", during: " + phaseNames[p.phase]
	}
	if p.stream != everywhere {
		text += ", traffic: [" + streamNames[p.stream] + "]"
	}
	if mayRepeat && g.IntN(3) == 0 {
		text += fmt.Sprintf(", each: %v", g.tick*time.Duration(1+g.IntN(2)))
	}
	return text + "}"
}

// limit writes one that a sound service meets, and says where it looks.
func (g generator) limit() (string, place) {
	p := g.place()
	if g.simulated && g.IntN(2) == 0 {
		p.stream = everywhere
		return g.write(pick(g, serverLimits), p, true), p
	}
	return g.write(pick(g, clientLimits), p, true), p
}

func (g generator) sound() trial {
	t := trial{outcome: record.Failed}
	if g.simulated && g.IntN(3) == 0 {
		t.outage = &place{g.IntN(3), g.IntN(4) - 1}
		t.expect = []string{
			g.write("availability, below: 10%", *t.outage, false),
			g.write(pick(g, serverLimits), place{g.IntN(4) - 1, everywhere}, true),
		}
		return t
	}
	for range 1 + g.IntN(3) {
		limit, _ := g.limit()
		t.expect = append(t.expect, limit)
	}
	strayIn := pick(g, []int{pages, scraper})
	if g.IntN(2) == 0 {
		t.expect = append(t.expect, g.write(pick(g, strictLimits), g.place(), true))
		strayIn = pages // one request is over 1% of the scraper's second
	}
	if g.simulated && g.IntN(2) == 0 {
		t.stray = &strayIn
	}
	return t
}

func (g generator) harmful(kind string) trial {
	t := trial{kind: kind, outcome: pick(g, badOutcomes)}
	witness, seen := g.limit()
	if kind == "slow" {
		witness = g.write(pick(g, latencyLimits), seen, true)
	}
	t.expect, t.harmed = []string{witness}, seen
	if kind == "404" && seen.stream == scraper {
		return g.harmful(kind) // its 404s are right
	}
	if seen.stream == everywhere && kind != "slow" {
		t.harmed.stream = pick(g, []int{everywhere, pages, checkout, checkout})
	}
	switch {
	case !g.simulated:
		t.harmed.phase, t.outcome = everywhere, record.Failed
	case kind != "slow" && g.IntN(2) == 0:
		t.expect = append(t.expect, g.write(pick(g, strictLimits), place{everywhere, everywhere}, false))
	case seen.phase == everywhere:
		t.harmed.phase = g.IntN(4) - 1
	}
	// A lax limit somewhere else must excuse nothing here.
	lax := pick(g, []string{"availability, above: 1%", "failed, below: 99%", "availability, above: 99%"})
	if t.harmed.phase != everywhere && g.IntN(2) == 0 {
		t.expect = append(t.expect, g.write(lax, place{(t.harmed.phase + 1) % 3, everywhere}, false))
	}
	if t.harmed.stream != everywhere && g.IntN(2) == 0 {
		t.expect = append(t.expect, g.write(lax, place{everywhere, (t.harmed.stream + 1) % 3}, false))
	}
	return t
}

// deadElsewhere makes a service that is dead, or has lost its routes, in a phase or
// a stream that its one limit does not name.
func (g generator) deadElsewhere() trial {
	limit, seen := g.limit()
	t := trial{kind: pick(g, []string{"dead", "404"}), outcome: pick(g, badOutcomes), expect: []string{limit}}
	t.harmed = place{g.IntN(4) - 1, pick(g, []int{everywhere, pages, checkout})}
	otherPhase := seen.phase != everywhere && t.harmed.phase != everywhere && seen.phase != t.harmed.phase
	otherStream := seen.stream != everywhere && t.harmed.stream != everywhere && seen.stream != t.harmed.stream
	if !otherPhase && !otherStream {
		return g.deadElsewhere()
	}
	return t
}

// hanging makes a service that never answers one page in 200. That is within the
// floor on availability, and its ceiling is longer than the timeout.
func (g generator) hanging() trial {
	seen := place{g.IntN(4) - 1, pick(g, []int{everywhere, pages})}
	witness := g.write(pick(g, []string{"p99.9, below: 6s", "max, below: 30s"}), seen, true)
	return trial{kind: "hanging", outcome: record.TimedOut, harmed: place{seen.phase, pages}, expect: []string{witness}}
}

// answer is what the service does with a stream's nth request of the run.
func (t trial) answer(tick, stream int, n int64) (outcome record.Metric, slow bool) {
	outcome = record.OK
	if stream == scraper {
		outcome = record.NotFound
	}
	switch {
	case t.outage != nil && t.outage.holds(tick, stream), t.stray != nil && stream == *t.stray && n == 777:
		return t.outcome, false
	case t.kind == "" || !t.harmed.holds(tick, stream):
		return outcome, false
	case t.kind == "404":
		return record.NotFound, false
	case t.kind == "dead", t.kind == "partly dead" && n%5 == 0, t.kind == "intermittent" && tick%phaseTicks == 1:
		return t.outcome, false
	case t.kind == "hanging" && n%200 == 0:
		return t.outcome, false
	}
	return outcome, t.kind == "slow"
}

func (t trial) yaml(tick time.Duration, url string, rates [3]int) string {
	return fmt.Sprintf(`
duration: %[1]v
interval: %[2]v
timeout: 5s
max_lag: 1m
phases: {calm: 0s, peak: %[3]v, after: %[4]v}
target: {url: "%[5]s/pages/{key}"}
traffic:
  pages: {rate: %[6]d, arrivals: uniform}
  checkout: {rate: %[7]d, arrivals: uniform, request: {url: "%[5]s/checkout/{key}"}}
  scraper: {rate: %[8]d, arrivals: uniform, keys: {absent: random}, request: {url: "%[5]s/scraper/{key}"}}
expect: [%[9]s]
`, runTicks*tick, tick, phaseTicks*tick, 2*phaseTicks*tick, url,
		rates[pages], rates[checkout], rates[scraper], strings.Join(t.expect, ", "))
}

// A simulator writes the record that a trial would leave. It keeps its histograms,
// which are slow to make.
type simulator map[[3]int64]record.Histogram

func (made simulator) stream(t trial, tick, stream int, rate int64) record.Stream {
	var fast, slow, timedOut int64
	var outcomes [5]int64
	names := []record.Metric{record.OK, record.NotFound, record.Failed, record.TimedOut, record.Degraded}
	for i := range rate {
		outcome, isSlow := t.answer(tick, stream, int64(tick)*rate+i)
		for at, name := range names {
			if name == outcome {
				outcomes[at]++
			}
		}
		switch {
		case outcome == record.Failed:
		case outcome == record.TimedOut:
			timedOut++
		case isSlow:
			slow++
		default:
			fast++
		}
	}
	counts := map[record.Metric]int64{record.Offered: rate}
	for at, name := range names {
		counts[name] = outcomes[at]
	}
	key := [3]int64{fast, slow, timedOut}
	if _, ok := made[key]; !ok {
		made[key] = record.HistogramOf(map[time.Duration]int64{
			2 * time.Millisecond: fast, 400 * time.Millisecond: slow, 5 * time.Second: timedOut,
		})
	}
	return record.Stream{Counts: counts, Latency: made[key]}
}

func (made simulator) record(t trial) (*record.Record, string, error) {
	rates := [3]int{pages: 900, checkout: 5, scraper: 95} // checkout is 0.5% of the traffic
	text := t.yaml(time.Second, "http://127.0.0.1:1", rates)
	document, err := scenarios.Parse("trial.yaml", "", []byte(text))
	if err != nil {
		return nil, text, err
	}
	scenario, err := document.Resolve(scenarios.Options{})
	if err != nil {
		return nil, text, err
	}
	run := record.Run{Start: record.Start{Variant: "default"}, End: record.End{Ending: record.Finished}}
	for tick := range runTicks {
		in := record.Interval{
			From: time.Duration(tick) * time.Second, Length: time.Second,
			Counts: map[record.Metric]int64{
				record.DBDemand: 20, record.DBQueries: 20, record.RedisHits: 980, record.RedisMisses: 20,
				record.RedisCommands: 1020,
			},
			Gauges: map[record.Metric]float64{record.ServiceCPU: 0.4, record.ServiceMemory: 1e8},
		}
		for stream, rate := range rates {
			in.Streams = append(in.Streams, made.stream(t, tick, stream, int64(rate)))
		}
		run.Intervals = append(run.Intervals, in)
	}
	return &record.Record{Header: scenario.Header(), Runs: []record.Run{run}}, text, nil
}

// hold fails the test unless a sound service passed, one that lost its routes was
// invalid, and any other failed.
func (t trial) hold(test *testing.T, text string, result verdict.Result) {
	test.Helper()
	want := verdict.Fail
	switch t.kind {
	case "":
		want = verdict.Pass
	case "404":
		want = verdict.Invalid
	}
	if result.Verdict != want {
		test.Errorf("%s: %q\nfor the service %+v\nand the scenario%s", result.Verdict, result.Runs[0].Reasons, t, text)
	}
}

func TestNoHarmfulServicePassesAndNoSoundOneFails(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2)), time.Second, true}
	made, verdicts := simulator{}, map[string]int{}
	for range 100 {
		trials := []trial{g.sound(), g.sound(), g.sound(), g.deadElsewhere(), g.hanging()}
		for _, kind := range harmKinds {
			trials = append(trials, g.harmful(kind))
		}
		for _, trial := range trials {
			rec, text, err := made.record(trial)
			if err != nil {
				t.Fatalf("%v, in%s", err, text)
			}
			result := verdict.Judge(rec)
			trial.hold(t, text, result)
			verdicts[trial.kind+" -> "+string(result.Verdict)]++
		}
		if t.Failed() {
			return
		}
	}
	t.Log(verdicts)
}

// serve answers as a trial's service would. Its ticks pass with requests, not with time.
func (t trial) serve(perTick [3]int64) http.Handler {
	mux := http.NewServeMux()
	for stream, name := range streamNames {
		var requests atomic.Int64
		mux.HandleFunc("/"+name+"/", func(w http.ResponseWriter, _ *http.Request) {
			n := requests.Add(1) - 1
			outcome, slow := t.answer(int(n/perTick[stream]), stream, n)
			if slow {
				time.Sleep(250 * time.Millisecond)
			}
			w.WriteHeader(map[record.Metric]int{record.OK: 200, record.NotFound: 404, record.Failed: 503}[outcome])
		})
	}
	return mux
}

func TestGeneratedServicesOverSockets(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4)), 50 * time.Millisecond, false}
	trials := []trial{g.sound(), g.sound(), g.sound()}
	for _, kind := range harmKinds {
		trials = append(trials, g.harmful(kind))
	}
	for i, trial := range trials {
		t.Run(fmt.Sprint(i, trial.kind), func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(trial.serve([3]int64{10, 5, 5}))
			defer server.Close()
			text := trial.yaml(g.tick, server.URL, [3]int{200, 100, 100})
			result, err := cachedrill.Drill{YAML: text}.Run(t.Context())
			if err != nil {
				t.Fatalf("%v, in%s", err, text)
			}
			trial.hold(t, text, result.Result)
		})
	}
}
