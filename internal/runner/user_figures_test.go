package runner_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/record"
)

// meteredService starts a service whose metrics page depends on the requests that
// it has served and on the number of the scrape. It returns its URL and a target.
func meteredService(d *drill, page func(served, scrape int64) string) (url, target string) {
	var served, scrapes atomic.Int64
	return d.serve(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/metrics") {
			fmt.Fprintln(w, page(served.Load(), scrapes.Add(1)))
		} else {
			served.Add(1)
		}
	})
}

// burst is a counter that appears with its first increment, and counts 40 in all.
func burst(served, _ int64) string {
	if served <= 10 {
		return "up 1"
	}
	return fmt.Sprintf(`sql_total{op="select"} %d`, min(served-10, 40))
}

func TestPrometheusFiguresAreRightOrUnknown(t *testing.T) {
	const selects, unknown = `sql_total{op="select"}`, -1
	// Two instances look alike until the load begins.
	balanced := func(served, scrape int64) string { return fmt.Sprint(selects, " ", served*(1+scrape%2)/30) }
	for name, c := range map[string]struct {
		urls, series string
		page         func(served, scrape int64) string
		verdict      verdict.Verdict
		total        int64
		said         string
	}{
		"a late counter": {"URL/metrics", selects, burst, verdict.Pass, 40, ""},
		"two endpoints":  {"[URL/metrics/1, URL/metrics/2]", selects, burst, verdict.Fail, 80, ""},
		"a wrong name":   {"URL/metrics", "sql", burst, verdict.Invalid, unknown, "never had the series sql;"},
		"a wrong label":  {"URL/metrics", `sql_total{op="selcet"}`, burst, verdict.Invalid, unknown, "never had the series"},
		"a balancer":     {"URL/metrics", selects, balanced, verdict.Invalid, unknown, "list each instance's own URL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDrill(t)
			url, target := meteredService(d, c.page)
			urls := strings.ReplaceAll(c.urls, "URL", url)
			metrics := fmt.Sprintf("  metrics: {prometheus: %s, series: {db_queries: '%s'}}\n", urls, c.series)
			w := d.run(c.verdict, target+metrics+"expect: [{metric: db_queries, below: 50, total: true}]")
			total, measured := w.Total(record.DBQueries)
			if !measured {
				total = unknown
			}
			if total != c.total {
				t.Errorf("got a total of %d, want %d", total, c.total)
			}
			d.said(c.said)
		})
	}
}

func TestRulesWithNoSourceAreRefusedBeforeAnyLoad(t *testing.T) {
	d := newDrill(t)
	url, target := meteredService(d, func(served, scrape int64) string {
		if served > 0 {
			t.Error("load was sent")
		}
		return fmt.Sprint("steady_total 1\nuneven_total ", scrape%2)
	})
	scraping := func(urls, name string) string {
		return fmt.Sprintf("%s  metrics: {prometheus: %s, series: {db_demand: %s}}\n", target, urls, name)
	}
	series := func(name string) string { return scraping(url+"/metrics", name) }
	locked := miniredis.RunT(t)
	locked.RequireAuth("password")
	proxy := fmt.Sprintf("proxies: {redis: {listen: %q, upstream: %q}}\n", d.freeAddress(), locked.Addr())
	bare := fmt.Sprintf("  metrics: {redis: %q}\n", miniredis.RunT(t).Addr()) // its INFO has no memory
	docker := fmt.Sprintf("%s  command: [%q, compose, up]\n", target, d.fakeProgram("docker"))

	for want, yaml := range map[string]string{
		"target.metrics.database, or":      target + "abort: [{metric: db_queries, above: 1}]",
		"target.metrics.series.db_demand":  target + "expect: [{metric: db_wanted, below: 1}]",
		"target.metrics.series.local_hits": target + "expect: [{metric: local_hit_ratio, above: 50%}]",
		"there is no command":              target + "abort: [{metric: service_cpu, above: 1}]",
		"target.command runs docker":       docker + "expect: [{metric: service_memory, below: 1GiB}]",
		"checked for stale answers":        target + "abort: [{metric: stale, above: 1}]",
		"does not have the series":         series("absent_total") + "abort: [{metric: db_demand, above: 1}]",
		"several instances":                series("uneven_total") + "expect: [{metric: db_demand, below: 1}]",
		"could not be read":                target + proxy + "abort: [{metric: redis_evicted, above: 1}]",
		"Redis does not give it":           target + bare + "abort: [{metric: redis_memory, above: 1GiB}]",
		"URLs 1 and 2 are the same":        scraping("['http://a', 'http://a']", "a"),
		"URL 1 is not one such as":         scraping("'a:80/metrics'", "a"),
		"use --link http":                  "expect: [{metric: service_cpu, below: 1}]",
		"embedded Redis does not give":     "abort: [{metric: redis_memory, above: 1GiB}]",
		"counted by mutex":                 "abort: [{metric: lock_waits, above: 1}]",
	} {
		d.Redis, d.DB = "", ""
		if !strings.HasPrefix(yaml, "target:") {
			d.Redis, d.DB = "embedded", "embedded"
		}
		err := d.try(t.Context(), yaml)
		if !errors.As(err, new(system.InputError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

// fakeProgram writes a script of that name, which runs its arguments as a child.
func (d *drill) fakeProgram(name string) (path string) {
	path = d.dir + "/" + name
	if err := os.WriteFile(path, []byte("#!/bin/sh\n\"$@\"\nexit\n"), 0o700); err != nil {
		d.Fatal(err)
	}
	return path
}

func TestTheServicesProcessesAreMeasuredUnlessTheyRunElsewhere(t *testing.T) {
	for wrapper, measured := range map[string]bool{"start.sh": true, "kubectl": false} {
		t.Run(wrapper, func(t *testing.T) {
			t.Parallel()
			d := newDrill(t)
			wrapped := fmt.Sprintf("command: [%q, %q, ", d.fakeProgram("outer.sh"), d.fakeProgram(wrapper))
			target := strings.Replace(d.child("SAY: a"), "command: [", wrapped, 1)
			w := d.run(verdict.Pass, target+"expect: [{metric: availability, above: 99%}]")
			const moreThanShells = 8 << 20
			memory, hasMemory := w.Value(record.ServiceMemory)
			_, hasCPU := w.Value(record.ServiceCPU)
			_, named := d.rec.Environment.Sources["service_cpu"]
			if hasCPU != measured || named != measured || hasMemory && (!measured || memory < moreThanShells) {
				t.Errorf("CPU: %t, memory: %v, source: %t\n%s", hasCPU, memory, named, &d.log)
			}
		})
	}
}

func TestEachFigureNamesItsOwnSource(t *testing.T) {
	d := newDrill(t)
	url, target := meteredService(d, func(int64, int64) string { return "a 0\nb 0\nc 0" })
	const series = "series: {local_hits: a, local_misses: b, db_demand: c}"
	metrics := fmt.Sprintf("  metrics: {prometheus: %s/metrics, %s}\n", url, series)
	d.run(verdict.Pass, target+metrics+"expect: [{metric: availability, above: 99%}]", "duration=250ms")
	const want = "map[db_demand:the Prometheus series c local_hits:the Prometheus series a " +
		"local_misses:the Prometheus series b]"
	if got := fmt.Sprint(d.rec.Environment.Sources); got != want {
		t.Errorf("got %s", got)
	}
}
