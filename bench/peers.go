package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// peer runs another generator, and reads its rate from what it prints.
func (b *bench) peer(ctx context.Context, pattern, command, url string) contestant {
	return func() (float64, error) {
		fmt.Fprintln(os.Stderr, command)
		out, err := pinned(ctx, b.clientCore, append(strings.Fields(command), url)...).CombinedOutput()
		if err != nil {
			return 0, fmt.Errorf("%s: %w\n%s", command, err, out)
		}
		match := regexp.MustCompile(pattern).FindSubmatch(out)
		if match == nil {
			return 0, fmt.Errorf("%s printed no rate:\n%s", command, out)
		}
		return strconv.ParseFloat(string(match[1]), 64)
	}
}

type vegetaReport struct {
	Throughput float64
	Latencies  struct {
		P50 time.Duration `json:"50th"`
	}
}

func (b *bench) vegetaCeiling(ctx context.Context, url string) contestant {
	return func() (float64, error) {
		report, err := b.attack(ctx, "-rate 0 -max-workers 64 -duration 1s -insecure", url)
		return report.Throughput, err
	}
}

// attack runs vegeta. Its report is made afterwards, so as not to slow it.
func (b *bench) attack(ctx context.Context, flags, url string) (report vegetaReport, err error) {
	fmt.Fprintln(os.Stderr, "vegeta attack", flags)
	results := filepath.Join(b.dir, "vegeta.bin")
	attack := pinned(ctx, b.clientCore, append([]string{b.vegeta, "attack", "-output", results}, strings.Fields(flags)...)...)
	attack.Stdin = strings.NewReader("GET " + url + "\n")
	if out, err := attack.CombinedOutput(); err != nil {
		return report, fmt.Errorf("vegeta attack: %w\n%s", err, out)
	}
	out, err := exec.CommandContext(ctx, b.vegeta, "report", "-type", "json", results).Output()
	if err != nil {
		return report, fmt.Errorf("vegeta report: %w", err)
	}
	err = json.Unmarshal(out, &report)
	return report, err
}
