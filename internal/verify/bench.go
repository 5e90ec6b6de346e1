package main

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// benchChecks measure the HTTP generator. Each pins the generator to one core and the
// server to another, but for the last. docs/benchmarks.md has the method.
func benchChecks() []check {
	return []check{
		against("plain", startNginx, oneInFlight),
		against("tls", startTLSNginx, overTLS),
		against("latency", startNginx, latency),
		against("pipelined", startPipelined, pipelined),
		against("memory", startPipelined, flatMemory),
	}
}

// The connections of cachedrill load, as the peers' commands have them.
const (
	oneInFlightPool = "--connections 64"
	pipelinedPool   = "--connections 16 --pipeline 256"
)

// against is a check that has a server for as long as it runs.
func against(name string, start func(*harness) (*server, error), measure func(*harness, string) ([]row, error)) check {
	return check{name, func(h *harness) ([]row, error) {
		if err := h.requireTools(); err != nil {
			return nil, err
		}
		s, err := start(h)
		if err != nil {
			return nil, err
		}
		defer s.stop()
		return measure(h, s.url)
	}}
}

func (h *harness) requireTools() error {
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		return errors.New("pinning to cores needs Linux and two cores")
	}
	for _, tool := range []string{"taskset", "openssl", "nginx", "wrk", "hey", "h2load", "vegeta"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; on Debian, apt-get install openssl nginx wrk hey nghttp2-client, and use make bench", err)
		}
	}
	return nil
}

func oneInFlight(h *harness, url string) ([]row, error) {
	ceiling := h.ceiling(url, "--rate 3M --duration 2s "+oneInFlightPool)
	rates, err := medianRates(h.wrk(url), ceiling, h.vegeta(url), h.hey(url))
	if err != nil {
		return nil, err
	}
	wrk, ours, vegeta, hey := rates[0], rates[1], rates[2], rates[3]
	sustained, err := h.sustain(url, ours, oneInFlightPool)
	return append([]row{
		unjudged("wrk", perSecond(wrk)),
		unjudged("hey", perSecond(hey)),
		unjudged("vegeta", perSecond(vegeta)),
		unjudged("cachedrill", perSecond(ours)),
		atLeastTimes(1, "wrk", ours/wrk),
		atLeastTimes(3, "vegeta", ours/vegeta),
	}, sustained...), err
}

func overTLS(h *harness, url string) ([]row, error) {
	ceiling := h.ceiling(url, "--rate 3M --duration 2s --set target.insecure=true "+oneInFlightPool)
	rates, err := medianRates(h.wrk(url), ceiling, h.vegeta(url))
	if err != nil {
		return nil, err
	}
	wrk, ours, vegeta := rates[0], rates[1], rates[2]
	return []row{
		unjudged("wrk", perSecond(wrk)),
		unjudged("vegeta", perSecond(vegeta)),
		unjudged("cachedrill", fmt.Sprintf("%s, %.2fx wrk, %.1fx vegeta", perSecond(ours), ours/wrk, ours/vegeta)),
	}, nil
}

func latency(h *harness, url string) ([]row, error) {
	// Without a cap on its workers, vegeta on one core falls behind and most of its requests time out.
	vegeta, err := h.vegetaAttack(url, "-rate 10000 -max-workers 64 -duration 2s")
	if err != nil {
		return nil, err
	}
	r, err := h.load(url, "--rate 10k --duration 2s")
	if err != nil {
		return nil, err
	}
	p50 := 1e3 * r.all().value("p50")
	return []row{
		unjudged("p50 at 10k/s: vegeta, from the send", fmt.Sprintf("%.3f ms", 1e3*vegeta.Latencies.P50.Seconds())),
		{
			"p50 at 10k/s: cachedrill, from the schedule", "at most 0.25 ms",
			fmt.Sprintf("%.3f ms (%s)", p50, r.verdict()), r.verdict() != verdict.Invalid && p50 <= 0.25,
		},
	}, nil
}

// pipelined also compares with wrk, which has one request in flight, against nginx.
func pipelined(h *harness, url string) ([]row, error) {
	nginx, err := startNginx(h)
	if err != nil {
		return nil, err
	}
	defer nginx.stop()
	rates, err := medianRates(h.h2load(url), h.ceiling(url, "--rate 40M --duration 1s "+pipelinedPool), h.wrk(nginx.url))
	if err != nil {
		return nil, err
	}
	h2load, ours, wrk := rates[0], rates[1], rates[2]
	sustained, err := h.sustain(url, ours, pipelinedPool)
	return append([]row{
		unjudged("h2load", perSecond(h2load)),
		unjudged("cachedrill", perSecond(ours)),
		atLeastTimes(10, "wrk", ours/wrk),
		atLeastTimes(0.85, "h2load", ours/h2load),
	}, sustained...), err
}

func flatMemory(h *harness, url string) ([]row, error) {
	few, err := h.load(url, "--rate 1M --duration 500ms "+pipelinedPool)
	if err != nil {
		return nil, err
	}
	many, err := h.load(url, "--rate 1M --duration 5s "+pipelinedPool)
	if err != nil {
		return nil, err
	}
	flat := many.peakMemory < 100e6 && many.peakMemory < 1.25*few.peakMemory
	answered := many.all().value(record.Availability)
	return []row{
		{
			"peak memory: 500k requests, then 5M", "under 100 MB, within 25%",
			format.Bytes(few.peakMemory) + ", " + format.Bytes(many.peakMemory), flat,
		},
		{"of the 5M, answered in time", "over 99%", format.Percent(answered), answered > 0.99},
	}, nil
}

// recordOneRun takes any verdict, since a run at an impossible rate is invalid on purpose.
func (h *harness) recordOneRun(cores, args string) (result, error) {
	r, err := h.record(cores, h.newResultDir(), strings.Fields(args)...)
	if err != nil {
		return r, err
	}
	if len(r.Runs) != 1 || record.NewWindow(r.Runs[0].Intervals).Count(record.Offered) == 0 {
		return r, errors.Join(fmt.Errorf("cachedrill %s left no result", args), r.exitErr)
	}
	return r, nil
}

// load runs cachedrill load on the client's core.
func (h *harness) load(url, flags string) (result, error) {
	return h.recordOneRun(h.clientCore, "load "+url+" "+flags)
}

// ceiling is the answers that cachedrill reads while its schedule asks for far more.
func (h *harness) ceiling(url, flags string) rateProbe {
	return func() (float64, error) {
		r, err := h.load(url, flags)
		if err != nil {
			return 0, err
		}
		return min(r.all().value(record.Completed), r.all().value(record.OK)), nil
	}
}

// sustain shows a run at 90% of the ceiling, where the generator should keep to its schedule.
func (h *harness) sustain(url string, ceiling float64, pool string) ([]row, error) {
	rate := 0.9 * ceiling
	r, err := h.load(url, fmt.Sprintf("--rate %.0f --duration 2s %s", rate, pool))
	if err != nil {
		return nil, err
	}
	measured := fmt.Sprintf("%s, p99 %.1f ms", r.verdict(), 1e3*r.all().value("p99"))
	return []row{unjudged("on schedule at "+perSecond(rate), measured)}, nil
}

func atLeastTimes(least float64, peer string, times float64) row {
	return row{"against " + peer, fmt.Sprintf("at least %vx", least), fmt.Sprintf("%.2fx", times), times >= least}
}

func perSecond(rate float64) string { return format.Number(rate) + "/s" }
