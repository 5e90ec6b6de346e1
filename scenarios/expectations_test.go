package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

func TestLimitsOutOfReachOrAmbiguousAreRefused(t *testing.T) {
	const scenario = "duration: 4s\nphases: {early: 0s, late: 2s}\n" +
		"traffic: {web: {rate: 100}, batch: {rate: 10, until: 2s}}\n"
	for setting, want := range map[string]string{
		"expect: [{metric: availability, above: 100%}]":                  "nothing is above 100%",
		"expect: [{metric: ok, above: 100%}]":                            "nothing is above 100%",
		"expect: [{metric: availability, above: 0.9, below: 80%}]":       "nothing is both",
		"expect: [{metric: db_demand, above: 3, below: 4, total: true}]": "no whole number",
		"expect: [{metric: ok, above: 1k}]":                              "offers at most 110/s",
		"expect: [{metric: failed, below: 5k, total: true}]":             "offers at most 440 in total",
		"expect: [{metric: p99, above: 0s}]":                             "always above 0",
		"expect: [{metric: offered, above: 50%}]":                        "always 100%",
		"expect: [{metric: ok, above: 1, traffic: batch, during: late}]": "none of its streams runs during late",
		"expect: [{metric: availability, below: 1}]":                     "1% or 100%",
		"expect: [{metric: failed, below: 0.01}]":                        "write 1% or 0.01/s",
		"expect: [{metric: failed, below: 1%, total: true}]":             "a share, not a total",
		"expect: [{metric: failed, below: 5/s, total: true}]":            "a rate, not a total",
		"expect: [{metric: queue_length, below: 5/s}]":                   "cannot be a rate",
		"interval: 1s\nexpect: [{metric: ok, above: 1, each: 100ms}]":    "not a multiple of the interval",
		"abort: [{metric: failed, above: 100%}]":                         "nothing is above 100%",
		"abort: [{metric: failed, above: 0.5}]":                          "write 50% or 0.5/s",
		"abort: [{metric: failed, above: 1k}]":                           "can never reach",
		"abort: [{metric: failed, above: 5%, for: 5s}]":                  "could never fire",

		"expect: [{metric: failed, below: 0.5/s}]":      "",
		"expect: [{metric: availability, above: 0.99}]": "",
		"expect: [{metric: ok, above: 110}]":            "",
		"expect: [{metric: max, below: 1m}]":            "", // a timeout misses it
	} {
		_, err := resolve(scenario+setting, Options{})
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestAStoredLimitIsNotRefused(t *testing.T) {
	var e record.Expectation
	if err := json.Unmarshal([]byte(`{"metric": "ok", "above": "100%"}`), &e); err != nil || e.Above.Value != 1 {
		t.Errorf("%+v, %v", e, err)
	}
}

func TestStreamsWhoseKeysMustExist(t *testing.T) {
	s := mustResolve(t, `
duration: 1s
target: {url: "http://127.0.0.1:1/{key}"}
traffic:
  shoppers: {rate: 10}
  scraper: {rate: 10, keys: {absent: random}}
  old-links: {rate: 10, request: {outcomes: [{status: 404, is: not_found}]}}`, Options{})
	if got := s.Header().Variants[0].MustExist; !slices.Equal(got, []string{"shoppers"}) {
		t.Errorf("got %q", got)
	}
}
