// Validate runs a cachedrill binary where the right answer is known, and prints
// the answer beside what it measured. It exits 1 on a miss.
//
//	go run ./validate bin/cachedrill [NAME]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A check has a scenario file of the same name.
type check struct {
	name    string
	measure func(*trial) ([]line, error)
}

func checks() []check {
	return []check{
		{"plan-ttl", planLongRun},
		{"plan-local", planLongRun},
		{"plan-scraper", planLongRun},
		{"plan-eviction", planLongRun},
		{"plan-trace", planTrace},
		{"plan-cluster", planLongRun},
		{"plan-batch", planRun},
		{"herd", herd},
		{"early-refresh", earlyRefresh},
		{"renewal", renewal},
		{"queue", queue},
		{"metastable", metastable},
		{"null-cache", nullCache},
		{"jitter", jitter},
		{"bloom", bloom},
		{"memory", memory},
		{"silent", silent},
		{"counts", counts},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	misses, err := validate(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "validate:", err)
		os.Exit(2)
	}
	os.Exit(min(misses, 1))
}

func validate(ctx context.Context, args []string, out io.Writer) (misses int, err error) {
	if len(args) < 1 || len(args) > 2 {
		return 0, errors.New("usage: validate BINARY [NAME]; NAME picks the checks whose names hold it")
	}
	chosen := slices.DeleteFunc(checks(), func(c check) bool { return len(args) == 2 && !strings.Contains(c.name, args[1]) })
	if len(chosen) == 0 {
		return 0, fmt.Errorf("no check has %q in its name", args[1])
	}
	const row = "%-14s %-48s %-20s %-20s %s\n"
	fmt.Fprintf(out, row, "check", "figure", "expected", "measured", "verdict")
	began := time.Now()
	for _, c := range chosen {
		lines, err := c.try(ctx, args[0])
		if ctx.Err() != nil {
			return misses, errors.New("interrupted")
		}
		for _, l := range lines {
			verdict := "ok"
			if !l.ok {
				verdict, misses = "MISS", misses+1
			}
			fmt.Fprintf(out, row, c.name, l.figure, l.expected, l.measured, verdict)
		}
		if err != nil {
			misses++
			fmt.Fprintf(out, "%-14s MISS: %v\n", c.name, err)
		}
	}
	fmt.Fprintf(out, "\nMisses: %d. Time: %v.\n", misses, time.Since(began).Round(time.Second))
	return misses, nil
}
