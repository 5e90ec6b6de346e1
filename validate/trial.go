package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/cachedrill/cachedrill/record"
)

//go:embed scenarios/*.yaml
var files embed.FS

// A trial is one check's scenario file, in a folder of its own, and the binary to run on it.
type trial struct {
	ctx               context.Context
	binary, dir, file string
	runs              int
}

func (c check) try(ctx context.Context, binary string) ([]line, error) {
	dir, err := os.MkdirTemp("", "cachedrill-validate-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	return c.measure(&trial{ctx: ctx, binary: binary, dir: dir, file: filepath.Join(dir, "scenarios", c.name+".yaml")})
}

// output takes any exit code but 0 for an error, so an invalid run is a miss.
func (t *trial) output(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(t.ctx, t.binary, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("cachedrill %s: %w\n%s", args[0], err, bytes.TrimSpace(slices.Concat(out, exit.Stderr)))
	}
	return out, err
}

// run uses real servers, since the embedded ones would scale the scenario down.
// Counts do not suffer from lag, and the check of latency sets its own limit.
func (t *trial) run(flags ...string) (result, error) {
	return t.record(0, append([]string{"--redis", "local", "--db", "local", "--set", "max_lag=100ms"}, flags...)...)
}

// record runs the scenario, which must end with this exit code.
func (t *trial) record(code int, flags ...string) (result, error) {
	t.runs++
	out := filepath.Join(t.dir, fmt.Sprint("run-", t.runs))
	_, err := t.output(append([]string{"run", t.file, "--out", out}, flags...)...)
	switch exit, ok := errors.AsType[*exec.ExitError](err); {
	case err == nil && code != 0:
		return result{}, fmt.Errorf("cachedrill run exited with 0, not %d", code)
	case err != nil && (!ok || exit.ExitCode() != code):
		return result{}, err
	}
	r, err := record.Read(out)
	return result{r}, err
}

type result struct{ *record.Record }

// of pools the repeats of a variant over a phase. An empty name stands for all.
func (r result) of(variant, phase string) window {
	var intervals []record.Interval
	for _, run := range r.Runs {
		for _, in := range run.Intervals {
			during := slices.ContainsFunc(r.Phases, func(p record.Phase) bool { return p.Name == phase && in.From >= p.From && in.From < p.Until })
			if (variant == "" || run.Variant == variant) && (phase == "" || during) {
				intervals = append(intervals, in)
			}
		}
	}
	return window{intervals}
}

func (r result) all() window { return r.of("", "") }

// A window gives NaN for what was not measured.
type window struct{ intervals []record.Interval }

func (w window) value(m record.Metric) float64 {
	if v, ok := record.NewWindow(w.intervals).Value(m); ok {
		return v
	}
	return math.NaN()
}

func (w window) total(m record.Metric) float64 {
	if n, ok := record.NewWindow(w.intervals).Total(m); ok {
		return float64(n)
	}
	return math.NaN()
}

// peak is the value in the worst interval.
func (w window) peak(m record.Metric) (most float64) {
	for i := range w.intervals {
		most = max(most, window{w.intervals[i : i+1]}.value(m))
	}
	return most
}
