package report

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// resultFormat is the version of result.json. It is not the raw record's, and
// does not change when a field is added.
const resultFormat = 1

// The shapes of result.json. A pointer is null when there is no data.
type (
	resultJSON struct {
		Format      int                 `json:"format"`
		Scenario    string              `json:"scenario"`
		Hash        string              `json:"hash"`
		Verdict     verdict.Verdict     `json:"verdict"`
		Reasons     []string            `json:"reasons"`
		Notes       []string            `json:"notes"`
		Environment environmentJSON     `json:"environment"`
		Shard       record.Shard        `json:"shard"`
		Sets        []string            `json:"sets"`
		Duration    float64             `json:"duration_s"`
		Interval    float64             `json:"interval_s"`
		Timeout     float64             `json:"timeout_s"`
		Phases      map[string]spanJSON `json:"phases"`
		Variants    []runJSON           `json:"variants"`
	}
	// environmentJSON has nulls for the servers of a user's service, which the
	// record calls "none" because cachedrill started none.
	environmentJSON struct {
		record.Environment
		Redis *string `json:"redis"`
		DB    *string `json:"db"`
	}
	gapJSON struct {
		Metric record.Metric `json:"metric"`
		spanJSON
		Growth  int64 `json:"growth"`
		AtLeast bool  `json:"at_least"`
	}
	spanJSON struct {
		From  float64 `json:"from_s"`
		Until float64 `json:"until_s"`
	}
	runJSON struct {
		Name        string          `json:"name"`
		Repeat      int             `json:"repeat"`
		Verdict     verdict.Verdict `json:"verdict"`
		Headline    string          `json:"headline"`
		Reasons     []string        `json:"reasons"`
		Notes       []string        `json:"notes"`
		Seed        uint64          `json:"seed"`
		Started     time.Time       `json:"started"`
		Mitigations []string        `json:"mitigations"`
		DBCapacity  *float64        `json:"db_capacity"`
		Checks      []checkJSON     `json:"checks"`
		Faults      []faultJSON     `json:"faults"`
		Diagnosis   diagnosisJSON   `json:"diagnosis"`
		Cache       *cacheJSON      `json:"cache"`
		Database    *databaseJSON   `json:"database"`
		trafficJSON
		Traffic  map[string]trafficJSON `json:"traffic"`
		Timeline []json.RawMessage      `json:"timeline"`
		Gaps     []gapJSON              `json:"gaps"`
	}
	trafficJSON struct {
		Summary json.RawMessage            `json:"summary"`
		Phases  map[string]json.RawMessage `json:"phases"`
	}
	checkJSON struct {
		Expected string         `json:"expected"`
		Metric   record.Metric  `json:"metric"`
		Implied  bool           `json:"implied"`
		Status   verdict.Status `json:"status"`
		Passed   bool           `json:"passed"`
		Value    *float64       `json:"value"`
		Found    string         `json:"found"`
		spanJSON
	}
	diagnosisJSON struct {
		Episodes []episodeJSON   `json:"episodes"`
		Missing  []record.Metric `json:"missing_signals"`
		Partial  []record.Metric `json:"partial_signals"`
		SlowOver float64         `json:"slow_over_s"`
	}
	episodeJSON struct {
		Kind diagnose.Kind `json:"kind"`
		spanJSON
		Evidence    []string        `json:"evidence"`
		Suspects    []diagnose.Kind `json:"suspects"`
		Mitigations []string        `json:"mitigations"`
		Offered     int64           `json:"offered"`
		Lost        int64           `json:"lost"`
		Slow        int64           `json:"slow"`
	}
	faultJSON struct {
		Kind           string        `json:"kind"`
		Name           string        `json:"name,omitempty"`
		Label          string        `json:"label"`
		Planned        float64       `json:"planned_s"`
		At             float64       `json:"at_s"`
		Until          float64       `json:"until_s"`
		Error          string        `json:"error,omitempty"`
		InForce        bool          `json:"in_force"`
		Normal         *float64      `json:"normal_availability"`
		Below          *float64      `json:"harmed_s"`
		Slow           *float64      `json:"slow_s"`
		Lost           *int64        `json:"lost"`
		LostFinal      bool          `json:"lost_is_final"`
		State          verdict.State `json:"recovery"`
		Recovery       *float64      `json:"recovery_s"`
		RedisState     verdict.State `json:"redis_recovery"`
		RedisRecovery  *float64      `json:"redis_recovery_s"`
		AlreadyFailing bool          `json:"already_failing"`
		Overlaps       bool          `json:"overlaps_next"`
	}
)

// orNull is null in JSON unless the value is known.
func orNull[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return &value
}

// nonNil joins slices. It is [] in JSON where a nil slice would be null, which means no data.
func nonNil[T any](s ...[]T) []T { return append([]T{}, slices.Concat(s...)...) }

func (v *view) json() ([]byte, error) {
	known := v.Environment.KnowsServers()
	environment := environmentJSON{
		Environment: v.Environment,
		Redis:       orNull(v.Environment.Redis, known),
		DB:          orNull(v.Environment.DB, known),
	}
	r := resultJSON{
		Format: resultFormat, Scenario: v.Scenario, Hash: v.Hash,
		Verdict: v.result.Verdict, Reasons: nonNil(v.result.Reasons),
		Notes: nonNil(v.result.Notes, v.Notes), Environment: environment, Shard: v.Shard, Sets: nonNil(v.Sets),
		Duration: v.Duration.Seconds(), Interval: v.Interval.Seconds(), Timeout: v.Timeout.Seconds(),
		Phases: map[string]spanJSON{}, Variants: []runJSON{},
	}
	for _, p := range v.Phases {
		r.Phases[p.Name] = newSpanJSON(p.From, p.Until)
	}
	for _, run := range v.runs {
		r.Variants = append(r.Variants, v.runJSON(run))
	}
	text, err := json.MarshalIndent(r, "", " ")
	return append(text, '\n'), err
}

func (v *view) runJSON(run *runView) runJSON {
	variant, _ := v.Variant(run.Variant)
	r := runJSON{
		Name: run.Variant, Repeat: run.Repeat, Verdict: run.judged.Verdict, Headline: run.judged.Headline,
		Reasons: nonNil(run.judged.Reasons), Notes: nonNil(run.Notes), Seed: run.Seed, Started: run.At,
		Mitigations: nonNil(variant.Mitigations), DBCapacity: orNull(variant.DBCapacity(), variant.DBCapacity() > 0),
		Diagnosis: newDiagnosisJSON(run.diagnosis, variant.Mitigations),
		Checks:    []checkJSON{}, Faults: []faultJSON{}, Timeline: []json.RawMessage{}, Gaps: []gapJSON{},
		Cache: newCacheJSON(run), Database: newDatabaseJSON(run),
		trafficJSON: v.trafficJSON(run, v.allStreams()), Traffic: map[string]trafficJSON{},
	}
	if !v.Environment.KnowsMitigations() {
		r.Mitigations = nil // unknown, which is not none
	}
	for _, m := range record.ServerCounts {
		for _, g := range record.GapsOf(run.Intervals, m) {
			r.Gaps = append(r.Gaps, gapJSON{m, newSpanJSON(g.From, g.Until), g.Growth, g.AtLeast})
		}
	}
	for _, c := range run.judged.Checks {
		r.Checks = append(r.Checks, checkJSON{
			Expected: c.Wanted(), Metric: c.Expectation.Metric, Implied: c.Implied, Status: c.Status, Passed: c.Passed,
			Value: orNull(c.Value, c.Measured), Found: c.Found, spanJSON: newSpanJSON(c.From, c.Until),
		})
	}
	for _, impact := range run.judged.Impacts {
		r.Faults = append(r.Faults, newFaultJSON(impact))
	}
	for i, name := range v.Streams {
		r.Traffic[name] = v.trafficJSON(run, i)
	}
	for _, w := range run.timeline {
		r.Timeline = append(r.Timeline, v.windowJSON(run, w, w.From, true))
	}
	return r
}

func (v *view) trafficJSON(run *runView, stream int) trafficJSON {
	all := stream == v.allStreams()
	summary := v.windowJSON(run, run.windows[wholeRun][stream], 0, all)
	t := trafficJSON{Summary: summary, Phases: map[string]json.RawMessage{}}
	for i, p := range v.Phases {
		t.Phases[p.Name] = v.windowJSON(run, run.windows[firstPhase+i][stream], p.From, all)
	}
	return t
}

func newSpanJSON(from, until time.Duration) spanJSON {
	return spanJSON{from.Seconds(), until.Seconds()}
}

func newDiagnosisJSON(d diagnose.Diagnosis, enabled []string) diagnosisJSON {
	episodes := []episodeJSON{}
	for _, e := range d.Episodes {
		episodes = append(episodes, episodeJSON{
			Kind: e.Kind, spanJSON: newSpanJSON(e.From, e.Until), Evidence: e.Evidence, Suspects: nonNil(e.Suspects),
			Mitigations: nonNil(e.Mitigations(enabled)), Offered: e.Offered, Lost: e.Lost, Slow: e.Slow,
		})
	}
	return diagnosisJSON{episodes, nonNil(d.Missing), nonNil(d.Partial), d.SlowOver.Seconds()}
}

func newFaultJSON(impact verdict.Impact) faultJSON {
	f, service, redis := impact.Fault, impact.Service, impact.Redis
	measured := service.State != verdict.NotMeasured
	return faultJSON{
		Kind: f.Kind, Name: f.Name, Label: f.Label, Error: f.Error, InForce: f.InForce,
		Planned: f.Planned.Seconds(), At: f.At.Seconds(), Until: f.Until.Seconds(),
		Normal: orNull(service.Normal, measured), Below: orNull(service.Below.Seconds(), measured),
		Slow: orNull(service.Slow.Seconds(), measured), Lost: orNull(impact.Lost, measured), LostFinal: impact.Final,
		State: service.State, Recovery: orNull(service.Most.Seconds(), service.State == verdict.Recovered),
		RedisState: redis.State, RedisRecovery: orNull(redis.Most.Seconds(), redis.State == verdict.Recovered),
		AlreadyFailing: service.AlreadyFailing, Overlaps: impact.Overlaps,
	}
}
