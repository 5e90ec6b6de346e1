package trace

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// timedTrace is a trace of n requests, each keyed by its line number.
func timedTrace(n int, second func(i int) int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%d,%d,1,1,1,get,0\n", second(i), i+1)
	}
	return text.String()
}

func TestASecondLargerThanTheWindowIsSpreadEvenly(t *testing.T) {
	const rate = reorderWindow * 5 / 4
	entries, _, err := readAll(writeTrace(t, Source{}, timedTrace(2*rate, func(i int) int { return 7 + i/rate })))
	if err != nil || len(entries) != 2*rate {
		t.Fatal(len(entries), err)
	}
	for i, e := range entries {
		if want := time.Duration(i) * time.Second / rate; e.At != want {
			t.Fatalf("request %d at %v, want %v", i, e.At, want)
		}
	}
}

func TestAStragglerBeyondTheWindowIsKept(t *testing.T) {
	const n = reorderWindow + 20_000
	s, err := Summarize(writeTrace(t, Source{}, timedTrace(n, func(i int) int { return i % (n - 1) / 1000 })))
	if err != nil || s.Requests != n || s.DistinctKeys != n || s.Late != 1 || *s.PeakRate != 1001 {
		t.Errorf("got %d requests, %d late, %v", s.Requests, s.Late, err)
	}
}

func TestAReversedFileIsReportedAndNoBurst(t *testing.T) {
	const n = reorderWindow + 20_000
	s, err := Summarize(writeTrace(t, Source{}, timedTrace(n, func(i int) int { return (n - 1 - i) / 100 })))
	if err != nil {
		t.Fatal(err)
	}
	if s.Requests+s.SkippedLines != n || !strings.Contains(s.FirstSkipped, "sort the file") || *s.PeakRate > 200 {
		t.Errorf("%d requests, peak %d, skipped %d: %s", s.Requests, *s.PeakRate, s.SkippedLines, s.FirstSkipped)
	}
}

func TestACrowdedSecondIsRefused(t *testing.T) {
	buffer := reorderBuffer{waiting: []*bucket{{entries: make([]Entry, maxPerSecond)}}}
	if err := buffer.push(Entry{}); !errors.Is(err, errFullSecond) {
		t.Error(err)
	}
}
