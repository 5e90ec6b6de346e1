package scenarios

import (
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func toScale(t *testing.T, yaml string) Document {
	t.Helper()
	d, err := Parse("s.yaml", ".", []byte("duration: 8s\ntraffic: {s: {rate: 160}}\n"+yaml))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAScaleThatChangesTheRatioIsRefused(t *testing.T) {
	for yaml, want := range map[string]string{
		"service: {workers: 5}": "s.yaml:3: service.workers: 5 at scale 0.1 is 0.5, and would run as 1, " +
			"which changes the ratio of load to capacity; --scale 0.2 keeps it",
		"service: {workers: 1}":                                               "or use --scale 1",
		"database: {connections: 1}":                                          "database.connections: 1 at scale 0.1",
		"database: {connections: 5}":                                          "",
		"service: {redis: {pool_size: 4, pipelining: false}}":                 "pool_size",
		"mitigations: {warmup: {concurrency: 3}}":                             "concurrency",
		"standby: {local_cache: {size: 3}}":                                   "size",
		"mitigations: {db_limit: {rate: 0.002}}":                              "db_limit.rate",
		"cache: {batch: {top: 4, expires: 1s}}":                               "batch.top",
		"cache: {ttl: 1s}\nmitigations: {logical_expiry: true}":               "logical_expiry.workers",
		"faults: [{at: 1s, kind: expire, top: 3}]":                            "faults.0",
		"faults: [{at: 1s, kind: redis_bandwidth, per_second: 1MB}]":          "pipelining",
		"database: {connections: 5, query_time: 0s}":                          "",
		"service: {redis: {pool_size: 4}}":                                    "",
		"cache: {batch: {top: 1, expires: 1s}}\nstandby: {early_refresh: on}": "",
	} {
		_, err := toScale(t, yaml).Resolve(Options{Scale: 0.1})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
		}
	}
}

func TestOnlyWhatRunsCanRefuseAScale(t *testing.T) {
	d := toScale(t, "variants: {small: {database: {connections: 1}}, large: {}}")
	if _, err := d.Resolve(Options{Scale: 0.1, Variants: []string{"large"}}); err != nil {
		t.Error(err)
	}
	if _, err := toScale(t, "target: {url: 'http://127.0.0.1:1/{key}'}").Resolve(Options{Scale: 0.001}); err != nil {
		t.Error(err)
	}
}

func TestAnAcceptedScaleKeepsTheDatabasesRatioToTheLoad(t *testing.T) {
	d := toScale(t, "database: {connections: 37, query_time: 50ms}")
	rapid.Check(t, func(t *rapid.T) {
		s, err := d.resolve(Options{Scale: rapid.Float64Range(0.01, 3).Draw(t, "scale")})
		if err != nil {
			if !strings.Contains(err.Error(), "ratio of load to capacity") {
				t.Fatal(err)
			}
			return
		}
		db := s.Variants[0].Database
		ratio := float64(s.Traffic[0].RateAt(0)) * db.QueryTime.Seconds() / float64(db.Connections)
		if math.Abs(ratio-160.0/740) > 1e-6 {
			t.Fatalf("the load is %v of the capacity of %+v", ratio, db)
		}
		if db.QueryTime-db.Rest != 50*time.Millisecond {
			t.Fatalf("a query is not answered in 50ms by %+v", db)
		}
	})
}

func TestMemoryAndLimitsFollowTheScale(t *testing.T) {
	s, err := toScale(t, `redis: {maxmemory: 101MiB}
expect:
  - {metric: timed_out, below: 100, total: true}
  - {metric: failed, below: 1, total: true}
  - {metric: db_wanted, below: 5, total: true}
  - {metric: queue_length, below: 200}`).Resolve(Options{Scale: 0.1})
	if err != nil {
		t.Fatal(err)
	}
	v := s.Variants[0]
	if v.Redis.MaxMemory != 11<<20 {
		t.Errorf("maxmemory is %v", v.Redis.MaxMemory)
	}
	for i, want := range []float64{10, 1, 0.5, 20} {
		if got := v.Expect[i].Below.Value; got != want {
			t.Errorf("%s is below %v, want %v", v.Expect[i].Metric, got, want)
		}
	}
}

func TestResolveWithinChoosesAScaleThatKeepsTheRatio(t *testing.T) {
	s, err := toScale(t, "service: {workers: 5}").ResolveWithin(Options{}, 0.35)
	if err != nil || s.Options.Scale != 0.2 {
		t.Errorf("got %+v, %v; want scale 0.2", s, err)
	}
	if _, err := toScale(t, "service: {workers: 1}").ResolveWithin(Options{}, 0.35); err == nil {
		t.Error("one worker was scaled down")
	}
	for _, name := range Names() {
		d, _ := Open(name)
		full, err := d.Resolve(Options{})
		if err == nil {
			_, err = d.ResolveWithin(Options{}, 30_000/full.PeakRate())
		}
		if err != nil {
			t.Errorf("%s cannot be brought down to the embedded Redis: %v", name, err)
		}
	}
}

func TestALimitThatCannotFollowTheScaleIsRefused(t *testing.T) {
	const (
		total  = "expect: [{metric: db_wanted, below: 5, total: true}]\n"
		merged = total + "mitigations: {singleflight: true}\n"
		own    = "target: {url: 'http://127.0.0.1:1/{key}'}\n"
	)
	for yaml, refused := range map[string]bool{
		"expect: [{metric: redis_memory, below: 100MB}]": true,
		"expect: [{metric: service_cpu, below: 1.5}]":    true,
		"abort: [{metric: redis_memory, above: 100MB}]":  false,
		own + total: true,
		own + "expect: [{metric: db_demand, below: 1, total: true}]": false,
		total: false,
		merged + "cache: {batch: {top: 1, expires: 1s}}":      false,
		merged + "faults: [{at: 1s, kind: expire, ids: [1]}]": false,
		merged + "cache: {batch: {top: 100, expires: 1s}}":    true,
		merged + "cache: {preload: none}":                     true,
		merged + "faults: [{at: 1s, kind: flush}]":            true,
	} {
		d := toScale(t, yaml)
		for _, scale := range []float64{0.1, 1, 2} {
			s, err := d.Resolve(Options{Scale: scale})
			if err != nil {
				t.Fatal(err)
			}
			if err := s.CheckScale(); (err != nil) != (refused && scale != 1) {
				t.Errorf("%s at scale %v: got %v", yaml, scale, err)
			}
		}
		if _, err := d.ResolveWithin(Options{}, 0.1); (err != nil) != refused {
			t.Errorf("%s at the automatic scale: got %v", yaml, err)
		}
	}
}

func TestOneQueryForEachInstanceIsTheSameAtAnyScale(t *testing.T) {
	s := mustResolve(t, builtInText(t, "hot-key"), Options{Scale: 0.05, Variants: []string{"after"}})
	if limit := s.Variants[0].Expect[0].Below.Value; limit != 5 || s.CheckScale() != nil {
		t.Errorf("the limit is %v, and the refusal %v", limit, s.CheckScale())
	}
}

func TestAWarmUpThatNeverRunsDoesNotLimitTheScale(t *testing.T) {
	for faults, wantRefusal := range map[string]bool{"[]": false, "[{at: 1s, kind: service_restart}]": true} {
		d, err := Parse("s.yaml", ".", []byte(`{duration: 2s, traffic: {a: {rate: 1k}}, cache: {preload: steady},
			mitigations: {warmup: {concurrency: 3}}, faults: `+faults+`}`))
		if err == nil {
			_, err = d.Resolve(Options{Scale: 0.1})
		}
		if (err != nil) != wantRefusal {
			t.Errorf("with the faults %s: %v", faults, err)
		}
	}
}
