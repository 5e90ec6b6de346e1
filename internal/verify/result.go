package main

import (
	"math"
	"slices"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/record"
)

// A result is the record of one cachedrill command, and how its process ended.
type result struct {
	*record.Record
	exitCode   int
	exitErr    error   // nil at exit code 0; otherwise it quotes what was printed
	peakMemory float64 // resident bytes; right on Linux only
}

func (r result) verdict() verdict.Verdict { return verdict.Judge(r.Record).Verdict }

// window pools the repeats of a variant over a phase. An empty name stands for all.
func (r result) window(variant, phase string) (w window) {
	p, _ := r.Phase(phase)
	for _, run := range r.Runs {
		if variant == "" || run.Variant == variant {
			w = append(w, run.Between(p.From, p.Until)...)
		}
	}
	return w
}

func (r result) all() window { return r.window("", "") }

// A window gives NaN for what was not measured, which no limit accepts.
type window []record.Interval

func (w window) value(m record.Metric) float64 {
	if v, ok := record.NewWindow(w).Value(m); ok {
		return v
	}
	return math.NaN()
}

func (w window) total(m record.Metric) float64 {
	if n, ok := record.NewWindow(w).Total(m); ok {
		return float64(n)
	}
	return math.NaN()
}

// peak is the value in the worst interval.
func (w window) peak(m record.Metric) (most float64) {
	for one := range slices.Chunk(w, 1) {
		most = max(most, one.value(m))
	}
	return most
}

// median takes an odd number of values. It is NaN if any of them is.
func median(values []float64) float64 {
	if slices.ContainsFunc(values, math.IsNaN) {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
