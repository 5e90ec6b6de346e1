package scenarios

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

const minimal = "duration: 4s\ntraffic: {web: {rate: 100}}\n"

func resolve(text string, o Options, sets ...string) (*Scenario, error) {
	d, err := Parse("s.yaml", "dir", []byte(text))
	if err == nil {
		d, err = d.Set(sets...)
	}
	if err != nil {
		return nil, err
	}
	return d.Resolve(o)
}

func mustResolve(t *testing.T, text string, o Options, sets ...string) *Scenario {
	t.Helper()
	s, err := resolve(text, o, sets...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func builtInText(t testing.TB, name string) string {
	t.Helper()
	d, err := Open(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(d.Text)
}

func TestMistakesNameFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ extra, want string }{
		{"timeout: 5000", `s.yaml:3: timeout: "5000" has no unit`},
		{"timeout: -1s", `s.yaml:3: timeout: "-1s" is negative`},
		{"timout: 1s", `s.yaml:3: unknown key "timout"; did you mean "timeout"?`},
		{"duration: 1s", `s.yaml:3: "duration" is given twice`},
		{"data:\n  products: 5000M", "s.yaml:4: data.products: 5000M is over the limit"},
		{"mitigations:\n  blom: true", `s.yaml:4: mitigations: unknown key "blom"; did you mean "bloom"?`},
		{"mitigations:\n  bloom:", "s.yaml:4: mitigations.bloom: has no value"},
		{"mitigations: [bloom]", "s.yaml:3: mitigations: takes settings"},
		{"expect: [{metric: db_dmand, below: 1}]", `did you mean "db_demand"?`},
		{"expect: [{metric: p99, below: 15}]", "p99 needs a duration"},
		{"expect: [{metric: availability, above: 99}]", "availability needs a ratio"},
		{"expect: [{metric: ok}]", "give below, above or both"},
		{"expect: [{metric: ok, above: 1, during: x}]", `s.yaml:3: expect.0: unknown phase "x"`},
		{"expect: [{metric: ok, above: 1, traffic: wob}]", `did you mean "web"?`},
		{"expect: [{metric: ok, above: 1, each: 5s}]", "longer than the 4s"},
		{"expect: [{metric: lost, below: 1, fault: flush}]", `unknown fault "flush"`},
		{"faults:\n- {at: 1s, kind: redis_dwn}", `s.yaml:4: faults.0: unknown kind "redis_dwn"; did you mean "redis_down"?`},
		{"faults:\n- {at: 1s, kind: flush, ids: [1]}", `unknown key "ids"`},
		{"faults:\n- {at: 1s, kind: expire}", "either ids or top"},
		{"faults:\n- {at: 4s, kind: flush}", "s.yaml:4: faults.0.at: 4s is not within the run's 4s"},
		{"interval: 1s\nphases: {a: 500ms}", "s.yaml:4: phases.a: 500ms is not a multiple of the interval"},
		{"phases: {a: 1s, b: 1s}", "together with another phase"},
		{"variants:\n  a:\n    traffic: {}", `s.yaml:5: in variant a: unknown key "traffic"`},
		{"variants: [a, b]", "s.yaml:3: variants: takes a mapping by name"},
		{"variants: {a: 5}", "takes settings"},
		{"target: {url: 'http://h/'}\nmitigations: {bloom: true}", "s.yaml:4: mitigations: describes the reference service"},
		{"---\nduration: 1s", "more than one YAML document"},
		{"\tseed: 1", "line 3 is indented with a tab"},
		{"seed:\u00a01\nname: x", "line 3 has a no-break or full-width character"},
		{"seed：1\nname: x", "line 3 has a no-break or full-width character"},
		{"```", "line 3 is a Markdown fence"},
	} {
		if _, err := resolve(minimal+c.extra, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v\n\twant %s", c.extra, err, c.want)
		}
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	var named string
	for i := range 65 {
		named += fmt.Sprintf("\n  n%d: {}", i)
	}
	for text, want := range map[string]string{
		bomb: "aliases expanded", "a: &a [*a]": "aliases expanded", strings.Repeat("#", 2<<20): "over the limit of 1MiB",
		"variants:" + named: "variants: takes at most 64, not 65", "traffic:" + named: "traffic: takes at most 64, not 65",
		"faults:" + strings.Repeat("\n- {}", 10_001):             "faults: takes at most 10000",
		"duration: 25h\ntraffic: {a: {rate: 1}}":                 "duration: 25h0m0s is over the limit",
		"duration: 1s\ntraffic: {a: {rate: 1001M}}":              "between 0 and 1000M/s",
		"duration: 24h\ninterval: 50ms\ntraffic: {a: {rate: 1}}": "over the limit of 100000 intervals",
	} {
		if _, err := resolve(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFileAsPeopleSaveItIsTheSameScenario(t *testing.T) {
	text := builtInText(t, "incident")
	want := mustResolve(t, text, Options{}).Header().Hash
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\uFEFF" + text,
		"markers": "# title\n---\n" + text + "\n\n---\n",
	} {
		if got := mustResolve(t, saved, Options{}).Header().Hash; got != want {
			t.Errorf("%s changes the scenario", name)
		}
	}
}

func TestVariantsAreLaidOverTheTopLevel(t *testing.T) {
	s := mustResolve(t, minimal+`
database: {connections: 7, query_time: 3ms}
mitigations: {bloom: true, breaker: true}
expect: [{metric: ok, above: 1}]
variants:
  z:
  a: {database: {connections: 9}, mitigations: {bloom: false}, expect: [{metric: p99, below: 1s}]}`, Options{})
	z, a := s.Variants[0], s.Variants[1]
	got := fmt.Sprint(z.Name, z.Database, z.Mitigations.Names(), len(z.Expect),
		a.Database, a.Mitigations.Names(), len(a.Expect))
	if want := "z{7 3ms 0 0s} [bloom breaker] 1 {9 3ms 0 0s} [breaker] 2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSetOverridesVariantsToo(t *testing.T) {
	text := minimal + "variants: {a: {database: {connections: 9}, mitigations: {bloom: true}}, b: {}}"
	s := mustResolve(t, text, Options{}, "database.connections=3", "variants.a.mitigations.bloom.false_positive=1%")
	a, b := s.Variants[0], s.Variants[1]
	if a.Database.Connections != 3 || b.Database.Connections != 3 || a.Mitigations.Bloom.FalsePositive != 0.01 {
		t.Errorf("got %+v and %+v", a.Settings, b.Settings)
	}
	for set, want := range map[string]string{
		"timeout=5":                          `--set timeout: timeout: "5" has no unit`,
		"timeout":                            "write PATH=VALUE",
		"variants.aa.database.connections=1": `unknown variant "aa"; did you mean "a"?`,
		"traffic.wob.rate=5":                 `unknown stream "wob"; did you mean "web"?`,
	} {
		if _, err := resolve(text, Options{}, set); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", set, err, want)
		}
	}
}

func TestScaleMultipliesRatesCountsPoolsAndThresholds(t *testing.T) {
	s := mustResolve(t, builtInText(t, "incident"), Options{Scale: 0.1, Variants: []string{"after"}})
	v := s.Variants[0]
	got := fmt.Sprint(s.PeakRate(), v.Data.Products, v.Database, v.Service.Workers, v.Cache.Batch.Top,
		v.Mitigations.DBLimit.Rate, v.Expect[0].Above, v.Expect[2].Below)
	if want := "30000 40.8k {20 100ms 0 0s} 205 799 80/s 99.5% 100"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s = mustResolve(t, builtInText(t, "incident"), Options{Load: 2})
	if s.PeakRate() != 600_000 || s.Variants[0].Database.Connections != 200 {
		t.Errorf("load 2 gives %v/s on %d connections", s.PeakRate(), s.Variants[0].Database.Connections)
	}
}

func TestIntervalFitsThePhases(t *testing.T) {
	if s := mustResolve(t, minimal+"phases: {a: 0s, b: 1250ms}", Options{}); s.Interval != 250*time.Millisecond {
		t.Errorf("interval is %v", s.Interval)
	}
}

func TestEnabledMitigationsTakeStandbySettings(t *testing.T) {
	s := mustResolve(t, minimal+`standby: {db_limit: {rate: 5}}
faults: [{at: 1s, kind: enable, mitigation: db_limit}, {at: 2s, kind: enable, mitigation: bloom}]`, Options{})
	later := s.Variants[0].Standby
	if later.DBLimit.Rate != 5 || later.Bloom == nil || s.Variants[0].Mitigations.Bloom != nil {
		t.Errorf("got %+v", later)
	}
}

func TestSecretsStayOutOfTheHeader(t *testing.T) {
	s := mustResolve(t, minimal+`
target:
  url: "http://bob:hunter2@127.0.0.1/p/{key}?api_key=hunter2&page=3"
  headers: {X-Shop: hunter2, Authorization: "Bearer ${TOKEN}", Accept: text/html}
  body: '{"password": "hunter2"}'
  env: {DB_PASSWORD: hunter2, POOL_SIZE: "20", CACHE: "redis://:hunter2@localhost"}
  command: [shop, --password, hunter2, --token=hunter2]
  metrics: {database: "mysql://root:hun@ter2@localhost/"}
faults: [{at: 1s, kind: exec, run: [curl, -H, "Authorization: Basic hunter2"]}]`,
		Options{}, "target.headers.Cookie=hunter2")
	kept, err := json.Marshal(s.Header())
	kept = append(kept, s.Header().Runnable...)
	if err != nil || strings.Contains(string(kept), "ter2") {
		t.Errorf("a secret is kept (%v): %s", err, kept)
	}
	for _, harmless := range []string{"${TOKEN}", "text/html", "page=3", "POOL_SIZE: 20", "{key}"} {
		if !strings.Contains(string(kept), harmless) {
			t.Errorf("%s is hidden", harmless)
		}
	}
}

func TestBuiltInsAreKeptAsRunAndFitTheSchema(t *testing.T) {
	schema, err := Schema().Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		var plain map[string]any
		if err := yaml.Unmarshal([]byte(text), &plain); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(plain)
	}
	for _, name := range Names() {
		s := mustResolve(t, builtInText(t, name), Options{})
		if s.Name != name || slices.ContainsFunc(s.Variants, func(v Variant) bool { return len(v.Expect) == 0 }) {
			t.Errorf("%s is called %s, or has a variant that expects nothing", name, s.Name)
		}
		again := mustResolve(t, s.Header().Runnable, Options{})
		if !reflect.DeepEqual(s.Common, again.Common) || !reflect.DeepEqual(s.Variants[1].Setup, again.Variants[1].Setup) {
			t.Errorf("%s is not kept as it was run", name)
		}
		if err := validate(builtInText(t, name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if validate(minimal+"faults: [{at: 1s, kind: flush, ids: [1]}]") == nil {
		t.Error("the schema allows another fault's setting")
	}
}

func TestIncidentVariantsDifferOnlyInMitigations(t *testing.T) {
	s := mustResolve(t, builtInText(t, "incident"), Options{})
	before, after := s.Variants[0].Setup, s.Variants[1].Setup
	after.Mitigations, after.Expect = before.Mitigations, before.Expect
	if !reflect.DeepEqual(before, after) {
		t.Errorf("before is %+v, after is %+v", before, after)
	}
}

func FuzzResolve(f *testing.F) {
	for _, name := range Names() {
		f.Add(builtInText(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := resolve(text, Options{}); err == nil && (s.Header().Hash == "" || s.Duration%s.Interval != 0) {
			t.Fatalf("accepted %q", text)
		}
	})
}

func TestASteadyStartNeedsAPhaseWithTraffic(t *testing.T) {
	for preload, want := range map[string]string{
		"{steady: peak}": "", "{steady: peek}": `"peek"`, "steady": "there is no traffic in calm",
	} {
		const yaml = "duration: 8s\nphases: {calm: 0s, peak: 4s}\ntraffic: {s: {from: 4s, rate: 1}}\ncache:\n  preload: "
		d, err := Parse("s.yaml", ".", []byte(yaml+preload))
		if err == nil {
			_, err = d.Resolve(Options{})
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", preload, err, want)
		}
	}
}
