package loadgen

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		yaml            string
		low, high       int64
		fewest, mostIDs int
	}{
		{"{}", 1, 1000, 300, 700},
		{"{zipf: 0, top: 7}", 1, 7, 7, 7},
		{"{uniform: 20}", 1, 20, 20, 20},
		{"{uniform: 20, offset: 5}", 6, 25, 20, 20},
		{"{zipf: 1, offset: 990}", 991, 1000, 10, 10},
		{"{ids: [3, 9]}", 3, 9, 2, 2},
		{"{absent: 5}", 1<<32 + 1, 1<<32 + 5, 5, 5},
		{"{absent: random}", 1 << 32, 1<<40 - 1, 5000, 5000},
		{"{absent: malformed}", math.MinInt64, -1, 5000, 5000},
	} {
		p := evenPlan(5000, time.Second)
		p.Streams[0].Keys = settings.Must[Keys](c.yaml)
		ids := map[int64]bool{}
		for _, r := range requestsOf(t, p) {
			ids[r.ID] = true
			if r.ID < c.low || r.ID > c.high || r.Key != "" {
				t.Fatalf("%s gave %+v", c.yaml, r)
			}
		}
		if len(ids) < c.fewest || len(ids) > c.mostIDs {
			t.Errorf("%s gave %d IDs", c.yaml, len(ids))
		}
	}
}

func TestKeyFileAsPeopleSaveIt(t *testing.T) {
	of := func(text string) []string {
		p := evenPlan(100, time.Second)
		p.Streams[0].Keys.File = fileOf(t, text)
		return keysOf(requestsOf(t, p))
	}
	clean := of("a\nb\n007\n")
	if got := slices.Compact(slices.Sorted(slices.Values(clean))); !slices.Equal(got, []string{"007", "a", "b"}) {
		t.Errorf("keys = %q", got)
	}
	for _, text := range []string{"\ufeffa\r\n\r\nb \r\n007", "\xff\xfea\x00\n\x00b\x00\n\x000\x000\x007\x00"} {
		if !slices.Equal(of(text), clean) {
			t.Errorf("%q gives other keys", text)
		}
	}
}

func TestTraceLoopsAtASetRateAndSplitsIntoShards(t *testing.T) {
	p := evenPlan(8, time.Second)
	p.Streams[0].Keys.Trace = &trace.Source{File: fileOf(t, "sku-a\n42\nsku-c\n")}
	all := requestsOf(t, p)
	if got := strings.Join(keysOf(all), " "); got != "sku-a 42 sku-c sku-a 42 sku-c sku-a 42" {
		t.Errorf("keys = %s", got)
	}
	if all[1].ID != 42 || all[0].ID != all[3].ID || all[0].ID < 1 || all[0].ID > p.Keyspace {
		t.Errorf("IDs of %+v", all)
	}
	p.Shard, p.IDsOnly = record.Shard{Index: 1, Count: 2}, true
	for i, r := range requestsOf(t, p) {
		if want := all[2*i+1]; r.ID != want.ID || r.At != want.At || r.Key != "" {
			t.Errorf("shard's request %d = %+v, want %+v without its key", i, r, want)
		}
	}
}

func TestTracesOfAnyLengthLoopInOrder(t *testing.T) {
	for _, lines := range []int{1, pageSize, pageSize + 1, pageSize*pagesAhead + 7} {
		var text strings.Builder
		for i := range lines {
			fmt.Fprintln(&text, i+1)
		}
		p := evenPlan(units.Rate(3*lines-1), time.Second)
		p.Streams[0].Keys.Trace = &trace.Source{File: fileOf(t, text.String())}
		sent := drain(t, mustSchedule(t, p))
		if len(sent) != 3*lines-1 {
			t.Fatalf("%d lines gave %d requests", lines, len(sent))
		}
		for i, r := range sent {
			if r.ID != int64(i%lines+1) {
				t.Fatalf("of %d lines, request %d is for %d", lines, i, r.ID)
			}
		}
	}
}

func TestTraceAtRecordedTiming(t *testing.T) {
	log := `1700000000.000000 [0 127.0.0.1:1] "GET" "a"
1700000000.500000 [0 127.0.0.1:1] "GET" "b"
1700000003.000000 [0 127.0.0.1:1] "SET" "c" "1"
1700000060.000000 [0 127.0.0.1:1] "GET" "d"
`
	p := evenPlan(0, 10*time.Second)
	source := &trace.Source{File: fileOf(t, log), Writes: true}
	p.Streams[0] = Stream{Name: "s", From: time.Second, Keys: Keys{Speed: 2, Trace: source}}
	all := requestsOf(t, p)
	if len(all) != 3 || all[0].At != time.Second || all[1].At != 1250*ms || all[2].At != 2500*ms ||
		all[1].Write || !all[2].Write {
		t.Errorf("requests = %+v", all)
	}
	if got := p.PeakRate(); got != 2 {
		t.Errorf("peak = %v", got)
	}
}

func TestBadPlansAreRefused(t *testing.T) {
	steady := Steady(1)
	for want, s := range map[string]Stream{
		"needs a rate":     {},
		"must be after":    {Rate: steady, From: time.Second, Until: time.Second},
		"in order of time": {Rate: Profile{{At: time.Second}, {}}},
		"only one of":      {Rate: steady, Keys: Keys{Uniform: 1, IDs: []string{"1"}}},
		"go with zipf":     {Rate: steady, Keys: Keys{Uniform: 1, Top: 1}},
		"no such file":     {Rate: steady, Keys: Keys{File: filepath.Join(t.TempDir(), "none")}},
		"holds no keys":    {Rate: steady, Keys: Keys{File: fileOf(t, "\n \n")}},
		"keys:2: a contr":  {Rate: steady, Keys: Keys{File: fileOf(t, "a\nb\x00")}},
		"keys:1: a key of": {Rate: steady, Keys: Keys{File: fileOf(t, strings.Repeat("x", 70_000))}},
		"holds no times":   {Keys: Keys{Trace: &trace.Source{File: fileOf(t, "a\nb\n")}}},
		"either speed":     {Rate: steady, Keys: Keys{Speed: 2, Trace: &trace.Source{}}},
	} {
		p := evenPlan(1, time.Second)
		s.Name = "shoppers"
		p.Streams[0] = s
		_, err := New(p)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "shoppers") {
			t.Errorf("got %v, want %q and the stream's name", err, want)
		}
	}
}
