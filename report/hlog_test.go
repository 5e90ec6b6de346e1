package report

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/record"
)

func logOf(t *testing.T) (string, *record.Run) {
	t.Helper()
	rec := short()
	clear(rec.Runs[1].Intervals[2].Streams) // an interval with no answers is logged too
	log, err := viewOf(rec).variants[1].hlog()
	must(t, err)
	return string(log), &rec.Runs[1]
}

func TestLogHoldsEachInterval(t *testing.T) {
	log, run := logOf(t)
	reader := hdrhistogram.NewHistogramLogReader(strings.NewReader(log))
	for i := range run.Intervals {
		got, err := reader.NextIntervalHistogram()
		must(t, err)
		if got == nil || !got.Equals(record.NewWindow(run.Intervals[i:i+1]).Latency().Live()) {
			t.Fatalf("interval %d differs", i)
		}
	}
}

func TestJavaReadsTheSamePercentiles(t *testing.T) {
	const jar = "/usr/share/java/hdrhistogram.jar"
	testenv.Need(t, "java", "javac")
	if _, err := os.Stat(jar); err != nil {
		testenv.Missing(t, "libhdrhistogram-java is not installed")
	}
	log, run := logOf(t)
	path := filepath.Join(t.TempDir(), "after.hlog")
	must(t, os.WriteFile(path, []byte(log), 0o644))
	java := exec.Command("java", "-cp", jar, "testdata/Percentiles.java", path, "50", "90", "99", "99.9", "100")
	got, err := java.CombinedOutput()
	latency := record.NewWindow(run.Intervals).Latency()
	want := fmt.Sprint(run.At.Add(25*time.Second).UnixMilli(), latency.Count())
	for _, d := range latency.Percentiles(50, 90, 99, 99.9, 100) {
		want += fmt.Sprint(" ", int64(d))
	}
	if err != nil || !strings.HasSuffix(string(got), want) {
		t.Errorf("Java said %s (%v), want %s", got, err, want)
	}
}

func TestLogNamesAreSafe(t *testing.T) {
	var variants []record.Variant
	for _, name := range []string{"after", "After", "../../etc/x", "a b", "a/b", "优化后", "..", strings.Repeat("长", 200)} {
		variants = append(variants, record.Variant{Name: name})
	}
	want := []string{
		"after.hlog", "After-2.hlog", "_.._etc_x.hlog", "a_b.hlog", "a_b-2.hlog", "优化后.hlog", "variant.hlog",
		strings.Repeat("长", 30) + ".hlog",
	}
	if got := logNames(variants); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
