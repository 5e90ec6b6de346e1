package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A result is the part of result.json that is compared, of a single variant.
type result struct {
	Verdict string
	Summary window
	Phases  map[string]window

	memory float64 // the process's peak, in MB
}

type window struct {
	Length    float64 `json:"length_s"`
	Offered   float64
	OK        float64
	NotFound  float64 `json:"not_found"`
	Completed float64
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
}

// answered is the share of requests that got a true answer in time.
func (w window) answered() float64 { return (w.OK + w.NotFound) / w.Offered }

// load runs cachedrill load on the client's core.
func (b *bench) load(ctx context.Context, flags, url string) (result, error) {
	fmt.Fprintln(os.Stderr, "cachedrill load", flags)
	return b.read(pinned(ctx, b.clientCore, append([]string{b.cachedrill, "load", url}, strings.Fields(flags)...)...))
}

// read runs a cachedrill command for its result, whatever the verdict: a run at
// an impossible rate is invalid on purpose.
func (b *bench) read(command *exec.Cmd) (result, error) {
	dir, err := os.MkdirTemp(b.dir, "result-")
	if err != nil {
		return result{}, err
	}
	command.Args = append(command.Args, "--out", dir)
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, 10*time.Second
	out, ended := command.CombinedOutput()
	var file struct{ Variants []result }
	text, err := os.ReadFile(filepath.Join(dir, "result.json"))
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil || len(file.Variants) != 1 || file.Variants[0].Summary.Offered == 0 {
		return result{}, fmt.Errorf("%s left no result (%v, %v):\n%s", command, ended, err, out) //nolint:errorlint // either may be nil
	}
	r := file.Variants[0]
	r.memory = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	return r, nil
}
