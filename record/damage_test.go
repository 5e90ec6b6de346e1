package record

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

func TestEveryChangedByteIsRefused(t *testing.T) {
	rec := sample(Shard{Count: 1})
	rec.Runs = rec.Runs[:1]
	dir := save(t, rec)
	text := raw(t, dir)
	// A change to the last line ending only tears the last line.
	for i := range len(text) - 1 {
		damaged := bytes.Clone(text)
		damaged[i] ^= 1
		if _, err := readText(t, dir, damaged); err == nil {
			t.Errorf("byte %d was changed, after %q, and the record was read", i, text[max(i-20, 0):i])
		}
	}
}

func TestAMissingFaultIsRefused(t *testing.T) {
	dir := save(t, sample(Shard{Count: 1}))
	lines := strings.SplitAfter(string(raw(t, dir)), "\n")
	_, err := readText(t, dir, []byte(strings.Join(append(lines[:5], lines[6:]...), "")))
	wantError(t, err, File+":6: the record is damaged", "checksum")
}

func format1(t *testing.T, old, with string) (*Record, error) {
	t.Helper()
	text, err := os.ReadFile("testdata/format1/" + File)
	testenv.NoError(t, err)
	if !bytes.Contains(text, []byte(old)) {
		t.Fatalf("the fixture has no %s", old)
	}
	return readText(t, t.TempDir(), bytes.Replace(text, []byte(old), []byte(with), 1))
}

func TestDamageToFormat1IsRefused(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{`"latency"`, `"latencx"`, `unknown field "latencx"`},
		{`"expect"`, `"expecu"`, `unknown field "expecu"`},
		{`"db_demand"`, `"db_demane"`, `"db_demane" is not a metric`},
		{`,"latency":"oQ9k"`, ``, "0 latencies for 100 answers"},
		{`"ok":100`, `"ok":101`, "100 latencies for 101 answers"},
	} {
		_, err := format1(t, c.old, c.with)
		wantError(t, err, "damaged", c.want)
	}
}

func TestFormat1LosesItsArgumentsWhenRead(t *testing.T) {
	rec, err := format1(t, `"source":"name: sale\n","hash":"abc","settings":{"duration":"3s"},"sets":["seed=1"]`,
		`"source":"# Run with --scale 2\ntarget: {reset: [wipe, hunter2]}\n","hash":"abc",`+
			`"settings":{"target.reset.1":"hunter2"},"sets":["target.env={A: hunter2}","seed=1"]`)
	testenv.NoError(t, err)
	got := fmt.Sprint(rec.Source, rec.Settings, rec.Sets)
	if strings.Contains(got, "hunter2") || !strings.Contains(got, "--scale 2") || !strings.Contains(got, "wipe") ||
		rec.Sets[1] != "seed=1" {
		t.Error(got)
	}
}

func TestAFaultThatWasNeverLiftedLastsToTheRecordsEnd(t *testing.T) {
	rec, dir := sample(Shard{Count: 1}), t.TempDir()
	w, err := Create(dir, rec.Header)
	testenv.NoError(t, err)
	testenv.NoError(t, w.Start(rec.Runs[0].Start))
	testenv.NoError(t, w.FaultStart(Fault{Kind: "exec", At: 100 * ms}))
	testenv.NoError(t, w.FaultStart(Fault{Kind: "exec", At: 200 * ms}))
	testenv.NoError(t, w.Fault(Fault{Kind: "exec", At: 100 * ms, Until: 300 * ms}))
	testenv.NoError(t, w.Interval(rec.Runs[0].Intervals[0]))
	testenv.NoError(t, w.Close())
	got, err := Read(dir)
	testenv.NoError(t, err)
	inForce := Fault{Kind: "exec", At: 200 * ms, Until: time.Second, InForce: true}
	lifted := Fault{Kind: "exec", At: 100 * ms, Until: 300 * ms}
	if faults := got.Runs[0].Faults; len(faults) != 2 || faults[0] != inForce || faults[1] != lifted {
		t.Errorf("got %+v", faults)
	}
}

func TestReadLeavesOutRedoneRunsAndUnknownFigures(t *testing.T) {
	rec := sample(Shard{Count: 1})
	spoiled := rec.Runs[0]
	spoiled.Redone, spoiled.Seed = true, 99
	rec.Runs[0].Unknown = []Metric{DBDemand}
	rec.Runs = append([]Run{spoiled}, rec.Runs...)
	got, err := Read(save(t, rec))
	testenv.NoError(t, err)
	if len(got.Runs) != 2 || got.Runs[0].Seed != 1 {
		t.Fatalf("got %+v", got.Runs)
	}
	for i, want := range []bool{false, true} {
		if _, measured := NewWindow(got.Runs[i].Intervals).Total(DBDemand); measured != want {
			t.Errorf("run %d: db_demand measured: %t", i, measured)
		}
	}
}
