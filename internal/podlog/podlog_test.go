package podlog

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// recorded writes a run of one stream, with latency spread log-normally about
// 1 ms (p99 10 ms) and lag about 0.1 ms.
func recorded(t testing.TB, seconds, rate int) (dir string) {
	t.Helper()
	dir = t.TempDir()
	w, err := record.Create(dir, record.Header{
		Duration: time.Duration(seconds) * time.Second, Interval: time.Second,
		Streams: []string{"a"}, Variants: []record.Variant{{Name: "v"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	spread := func(median float64) record.Histogram {
		live := record.NewLive()
		for range rate {
			_ = live.RecordValue(int64(median * math.Exp(random.NormFloat64())))
		}
		return record.Freeze(live)
	}
	err = w.Start(record.Start{Variant: "v"})
	for i := range seconds {
		stream := record.Stream{
			Counts:  map[record.Metric]int64{record.Offered: int64(rate), record.OK: int64(rate)},
			Latency: spread(1e6), Lag: spread(1e5),
		}
		err = errors.Join(err, w.Interval(record.Interval{
			From: time.Duration(i) * time.Second, Length: time.Second, Streams: []record.Stream{stream},
		}))
	}
	if err := errors.Join(err, w.End(record.End{Ending: record.Finished}), w.Close()); err != nil {
		t.Fatal(err)
	}
	return dir
}

func packed(t testing.TB, dir string) []string {
	t.Helper()
	var log strings.Builder
	if err := Pack(&log, dir); err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(log.String()))
}

func TestRoundTripThroughANoisyLog(t *testing.T) {
	from, to := recorded(t, 10, 1000), filepath.Join(t.TempDir(), "shard")
	log := "Scenario cachedrill-record is starting\n" + strings.Repeat("x", 100_000) + "\n"
	for _, line := range packed(t, from) {
		if len(line) > 4096 {
			t.Errorf("a line of %d bytes", len(line))
		}
		log += "[pod/drill-0/cachedrill] 2030-01-02T03:04:05Z " + strings.TrimSpace(line) + "\r\nprogress\n"
	}
	if err := Unpack(strings.NewReader(log), to); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile(filepath.Join(from, record.File))
	if got, err := os.ReadFile(filepath.Join(to, record.File)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, want %d: %v", len(got), len(want), err)
	}
	if err := Unpack(strings.NewReader(log), to); err == nil || !strings.Contains(err.Error(), "already holds") {
		t.Errorf("unpacking over a result: %v", err)
	}
}

func TestDamageIsNamed(t *testing.T) {
	lines := packed(t, recorded(t, 10, 1000))
	for want, log := range map[string][]string{
		"holds no record":                 {"error: TOKEN is not set\n"},
		"first 2 parts are missing":       lines[2:],
		"cut off after part 3":            lines[:3],
		"part 2 of the record is damaged": {lines[0], lines[1][:101]},
		"part 2 of the record is missing": slices.Concat(lines[:1], lines[2:]),
		"a second record":                 slices.Concat(lines, lines),
		"checksum":                        slices.Concat([]string{strings.Replace(lines[0], "A", "B", 1)}, lines[1:]),
	} {
		dir := filepath.Join(t.TempDir(), "shard")
		if err := Unpack(strings.NewReader(strings.Join(log, "")), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: something was written", want)
		}
	}
}

func TestSizeIsNearThatOfARealLog(t *testing.T) {
	const seconds = 10
	for _, rate := range []int{100, 1000, 10_000, 90_000} {
		took := float64(len(strings.Join(packed(t, recorded(t, seconds, rate)), ""))) / seconds
		if ratio := Size(float64(rate)) / took; ratio < 0.7 || ratio > 1.3 {
			t.Errorf("at %d requests: estimated %.0f bytes, but it took %.0f", rate, Size(float64(rate)), took)
		}
	}
}

// BenchmarkLogSize shows how much log an interval of one stream takes.
func BenchmarkLogSize(b *testing.B) {
	const seconds = 120
	for name, rate := range map[string]int{"1k": 1000, "10k": 10_000, "90k": 90_000, "900k": 900_000} {
		b.Run(name, func(b *testing.B) {
			dir := recorded(b, seconds, rate)
			for b.Loop() {
				b.ReportMetric(float64(len(strings.Join(packed(b, dir), "")))/seconds, "log-B/interval")
			}
		})
	}
}

func FuzzUnpackGivesTheRecordOrNothing(f *testing.F) {
	dir := recorded(f, 1, 3)
	want, err := os.ReadFile(filepath.Join(dir, record.File))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(strings.Join(packed(f, dir), "\n"))
	f.Fuzz(func(t *testing.T, log string) {
		dir := t.TempDir()
		err := Unpack(strings.NewReader(log), dir)
		got, unread := os.ReadFile(filepath.Join(dir, record.File))
		if err == nil && !bytes.Equal(got, want) || err != nil && unread == nil {
			t.Errorf("gave %v, and wrote %q", err, got)
		}
	})
}
