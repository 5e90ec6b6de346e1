package scenarios

import (
	"slices"
	"strings"
	"testing"
)

const audited = `target: {url: "http://127.0.0.1:1/{key}"}
traffic: {web: {from: 1m, rate: [{at: 1m, rate: 10}, {at: 2h, rate: 5k}]}}
`

func TestAuditTakesThePlaceOfATimeline(t *testing.T) {
	s := mustResolve(t, audited+"audit: [stampede, same_ttl]", Options{})
	if !slices.Equal(s.Audit, []string{"stampede", "same_ttl"}) {
		t.Errorf("the checks are %v", s.Audit)
	}
	const check, beside = audited + "audit: [stampede]\n", ": does not go with audit"
	for text, want := range map[string]string{
		audited:                                      "duration is required",
		audited + "audit: []":                        "s.yaml:3: audit: takes the names of checks",
		minimal + "audit_rate: 10":                   "s.yaml:3: audit_rate: goes with audit",
		minimal + "audit: [stampede]":                "s.yaml:3: audit: needs a target",
		check + "faults: [{at: 1s, kind: flush}]":    "s.yaml:4: faults" + beside,
		check + "phases: {calm: 0s}":                 "s.yaml:4: phases" + beside,
		check + "settle: 1s":                         "s.yaml:4: settle" + beside,
		check + "expect: [{metric: p99, below: 1s}]": "s.yaml:4: expect" + beside,
		check + "variants: {a: {expect: [{metric: p99, below: 1s}]}}": "s.yaml:4: expect" + beside,
	} {
		if _, err := resolve(text, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func resolveForAudit(t *testing.T, text string) *Scenario {
	t.Helper()
	d, err := Parse("s.yaml", ".", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	s, err := d.ForAudit().Resolve(Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestForAuditDropsTheTimelineAndKeepsThePeak(t *testing.T) {
	if peak := resolveForAudit(t, audited+"interval: 50ms").PeakRate(); peak != 5000 {
		t.Errorf("with no duration, the peak is %v", peak)
	}
	s := resolveForAudit(t, audited+"retries: {attempts: 2}\nproxies: {redis: {listen: 2, ttl_scale: 0.1}}")
	if s.Variants[0].Retries != nil || s.Proxies.Redis.TTLScale != 1 {
		t.Errorf("it keeps retries %v or ttl_scale %v", s.Variants[0].Retries, s.Proxies.Redis.TTLScale)
	}
	texts := []string{minimal + "phases: {peak: 0s}\nvariants: {a: {cache: {preload: {steady: peak}}}, b: }"}
	for _, name := range Names() {
		texts = append(texts, builtInText(t, name))
	}
	for _, text := range texts {
		s := resolveForAudit(t, text)
		expects := slices.ContainsFunc(s.Variants, func(v Variant) bool { return len(v.Expect) > 0 })
		if expects || len(s.Faults)+len(s.Phases)+len(s.Abort) > 0 || s.Settle > 0 {
			t.Errorf("%s keeps some of its timeline", s.Name)
		}
		if want := mustResolve(t, text, Options{}).PeakRate(); s.PeakRate() != want {
			t.Errorf("%s peaks at %v, not %v", s.Name, s.PeakRate(), want)
		}
	}
}
