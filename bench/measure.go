package main

import (
	"context"
	"fmt"
	"os"
	"slices"
)

// rounds is how often each generator runs in a contest.
const rounds = 3

// printedRate finds the rate in what wrk and hey print.
const printedRate = `Requests/sec:\s*([\d.]+)`

func (b *bench) measure(ctx context.Context) error {
	wrk, err := b.againstNginx(ctx)
	if err != nil {
		return err
	}
	if err := b.secured(ctx); err != nil {
		return err
	}
	if err := b.pipelined(ctx, wrk); err != nil {
		return err
	}
	return b.incident(ctx)
}

func (b *bench) show(what, measured string) {
	b.rows = append(b.rows, row{what: what, measured: measured})
}

func (b *bench) judge(what, measured, target string, met bool) {
	b.rows = append(b.rows, row{what, measured, target, met})
}

func perSecond(rate float64) string {
	if rate >= 1e6 {
		return fmt.Sprintf("%.2fM/s", rate/1e6)
	}
	return fmt.Sprintf("%.0fk/s", rate/1e3)
}

// A contestant measures one generator's highest rate.
type contestant func() (float64, error)

// contest runs each in turn, since a machine's speed drifts, and gives their medians.
func contest(all ...contestant) (medians []float64, err error) {
	rates := make([][rounds]float64, len(all))
	for round := range rounds {
		for i, measure := range all {
			if rates[i][round], err = measure(); err != nil {
				return nil, err
			}
		}
	}
	for i := range rates {
		slices.Sort(rates[i][:])
		medians = append(medians, rates[i][rounds/2])
	}
	return medians, nil
}

// ceiling is the answers that cachedrill reads when its schedule asks for far more.
func (b *bench) ceiling(ctx context.Context, flags, url string) contestant {
	return func() (float64, error) {
		r, err := b.load(ctx, flags, url)
		return min(r.Summary.Completed, r.Summary.OK) / r.Summary.Length, err
	}
}

func (b *bench) againstNginx(ctx context.Context) (wrk float64, err error) {
	nginx, err := b.startNginx(ctx)
	if err != nil {
		return 0, err
	}
	defer nginx.stop()
	rates, err := contest(
		b.peer(ctx, printedRate, "wrk -t 1 -c 64 -d 2s", nginx.url),
		b.ceiling(ctx, "--rate 3M --duration 2s --connections 64", nginx.url),
		b.vegetaCeiling(ctx, nginx.url),
		b.peer(ctx, printedRate, "hey -c 64 -z 1s", nginx.url),
	)
	if err != nil {
		return 0, err
	}
	wrk, ours, vegeta, hey := rates[0], rates[1], rates[2], rates[3]
	b.show("One in flight: wrk", perSecond(wrk))
	b.show("One in flight: hey", perSecond(hey))
	b.show("One in flight: vegeta", perSecond(vegeta))
	b.judge("One in flight: cachedrill", fmt.Sprintf("%s, %.2fx wrk", perSecond(ours), ours/wrk), "at least wrk", ours >= wrk)
	b.judge("", fmt.Sprintf("%.1fx vegeta", ours/vegeta), "3x vegeta", ours >= 3*vegeta)
	if err := b.hold(ctx, 0.9*ours, "--connections 64", nginx.url); err != nil {
		return 0, err
	}
	return wrk, b.latency(ctx, nginx.url)
}

func (b *bench) secured(ctx context.Context) error {
	nginx, err := b.startSecureNginx(ctx)
	if err != nil {
		return err
	}
	defer nginx.stop()
	rates, err := contest(
		b.peer(ctx, printedRate, "wrk -t 1 -c 64 -d 2s", nginx.url),
		b.ceiling(ctx, "--rate 3M --duration 2s --connections 64 --set target.insecure=true", nginx.url),
		b.vegetaCeiling(ctx, nginx.url),
	)
	if err != nil {
		return err
	}
	wrk, ours, vegeta := rates[0], rates[1], rates[2]
	b.show("TLS: wrk", perSecond(wrk))
	b.show("TLS: vegeta", perSecond(vegeta))
	b.show("TLS: cachedrill", fmt.Sprintf("%s, %.2fx wrk, %.1fx vegeta", perSecond(ours), ours/wrk, ours/vegeta))
	return nil
}

// hold shows a run at a rate that the generator should keep to its schedule at.
func (b *bench) hold(ctx context.Context, rate float64, flags, url string) error {
	r, err := b.load(ctx, fmt.Sprintf("--rate %.0f --duration 2s %s", rate, flags), url)
	if err == nil {
		b.show("  on schedule at "+perSecond(rate), fmt.Sprintf("%s, p99 %.1f ms", r.Verdict, r.Summary.P99))
	}
	return err
}

func (b *bench) latency(ctx context.Context, url string) error {
	vegeta, err := b.attack(ctx, "-rate 10000 -duration 2s", url)
	if err != nil {
		return err
	}
	r, err := b.load(ctx, "--rate 10k --duration 2s", url)
	if err != nil {
		return err
	}
	b.show("p50 at 10k/s: vegeta, from the send", fmt.Sprintf("%.3f ms", vegeta.Latencies.P50.Seconds()*1e3))
	b.judge("p50 at 10k/s: cachedrill, from the schedule", fmt.Sprintf("%.3f ms", r.Summary.P50), "at most 0.25 ms", r.Verdict == "pass" && r.Summary.P50 <= 0.25)
	return nil
}

func (b *bench) pipelined(ctx context.Context, wrk float64) error {
	server, err := b.startPipelined(ctx)
	if err != nil {
		return err
	}
	defer server.stop()
	const pool = "--connections 16 --pipeline 256"
	rates, err := contest(
		b.peer(ctx, `([\d.]+) req/s`, "h2load --h1 -c 16 -m 256 -D 1", server.url),
		b.ceiling(ctx, "--rate 40M --duration 1s "+pool, server.url),
	)
	if err != nil {
		return err
	}
	h2load, ours := rates[0], rates[1]
	b.show("Pipelined: h2load", perSecond(h2load))
	b.judge("Pipelined: cachedrill", fmt.Sprintf("%s, %.1fx wrk", perSecond(ours), ours/wrk), "10x wrk", ours >= 10*wrk)
	b.judge("", fmt.Sprintf("%.0f%% of h2load", 100*ours/h2load), "85% of h2load", ours >= 0.85*h2load)
	if err := b.hold(ctx, 0.9*ours, pool, server.url); err != nil {
		return err
	}

	few, err := b.load(ctx, "--rate 1M --duration 500ms "+pool, server.url)
	if err != nil {
		return err
	}
	many, err := b.load(ctx, "--rate 1M --duration 5s "+pool, server.url)
	if err != nil {
		return err
	}
	b.judge("Memory: 500k requests, then 5M", fmt.Sprintf("%.0f MB, %.0f MB", few.memory, many.memory),
		"under 100 MB, within 25%", many.memory < 100 && many.memory < 1.25*few.memory && many.Summary.answered() > 0.99)
	return nil
}

// incident has both cores for the generator, the service and their servers.
func (b *bench) incident(ctx context.Context) error {
	args := []string{"run", "incident", "--variant", "after", "--link", "http", "--redis", "local", "--db", "local", "--scale", "1"}
	fmt.Fprintln(os.Stderr, "cachedrill run incident --variant after --link http")
	r, err := b.read(pinned(ctx, b.clientCore+","+b.serverCore, append([]string{b.cachedrill}, args...)...))
	if err != nil {
		return err
	}
	peak := r.Phases["peak"]
	rate := peak.answered() * peak.Offered / peak.Length
	b.judge("incident over HTTP, after, peak", fmt.Sprintf("%s, p99 %.1f ms (%s)", perSecond(rate), peak.P99, r.Verdict), "300k/s, p99 at most 15 ms",
		r.Verdict != "invalid" && rate >= 299e3 && peak.P99 <= 15)
	return nil
}
