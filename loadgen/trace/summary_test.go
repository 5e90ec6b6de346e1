package trace

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
)

// zipf draws ranks from the exact distribution, sharing no code with the fit.
func zipf(skew float64, keyspace int) func() int {
	cumulative, total := make([]float64, keyspace), 0.0
	for i := range cumulative {
		total += math.Pow(float64(i+1), -skew)
		cumulative[i] = total
	}
	random := rand.New(rand.NewPCG(1, 2))
	return func() int { return sort.SearchFloat64s(cumulative, random.Float64()*total) }
}

func TestSkewIsRecovered(t *testing.T) {
	for _, c := range []struct {
		keyspace, requests int
		skews              []float64
	}{
		{1000, 100_000, []float64{0, 0.3, 0.6, 0.99, 1.2, 2, 2.7}},
		{50_000, 50_000, []float64{0.6, 0.99, 1.2, 2}},
		{2_000_000, 50_000, []float64{0.6, 0.99, 1.2, 2}},
	} {
		for _, skew := range c.skews {
			draw, counts := zipf(skew, c.keyspace), map[int]int64{}
			for range c.requests {
				counts[draw()]++
			}
			s := Summary{Requests: int64(c.requests)}
			s.setCounts(slices.Collect(maps.Values(counts)))
			t.Logf("%d requests over %d keys at %v: %v, error %v", c.requests, c.keyspace, skew, *s.Skew, *s.SkewError)
			if math.Abs(*s.Skew-skew) > 0.03 || *s.SkewError > 0.01 {
				t.Errorf("skew %v was not recovered", skew)
			}
		}
	}
}

func TestAPoorFitIsAdmitted(t *testing.T) {
	// A hundred equally hot keys take half the traffic.
	counts := slices.Concat(slices.Repeat([]int64{1000}, 100), slices.Repeat([]int64{1}, 100_000))
	if _, gap, _ := fitZipf(counts); gap < 0.1 {
		t.Errorf("gap %v", gap)
	}
}

func TestSummary(t *testing.T) {
	s, err := Summarize(writeTrace(t, Source{}, twitterLog+"torn\n"))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(s)
	const want = `{"format":"twitter","requests":3,"writes":0,"distinct_keys":2,"keys_seen_once":1,` +
		`"top_key_share":0.6666666666666666,` +
		`"skew":null,"skew_error":null,"duration_s":2,"mean_rate":1.5,"peak_rate":2,"late_requests":0,"skipped_lines":1,` +
		`"first_skipped":"line 5: not time, key, key size, value size, client, operation, TTL",` +
		`"writes_left_out":1,"others_left_out":0,"operations":{"GET":2,"GETS":1,"SET":1}}`
	if string(got) != want || !slices.Equal(s.Counts, []int64{2, 1}) {
		t.Errorf("got %s, counts %v", got, s.Counts)
	}
}

// BenchmarkSummarize reads 10 million lines: Zipf 0.99 over a million keys, 10,000 a second.
func BenchmarkSummarize(b *testing.B) {
	const lines, rate = 10_000_000, 10_000
	for _, c := range []struct{ format, header, line string }{
		{Keys, "", "product:%[2]d\n"},
		{CSV, "time,op,key\n", "%[1]d,get,product:%[2]d\n"},
		{Twitter, "", "%[1]d,product:%[2]d,14,512,3,get,0\n"},
		{Monitor, "OK\n", "%[1]d.%06[5]d [0 127.0.0.1:50000] \"GET\" \"product:%[2]d\"\n"},
		{Access, "", "192.0.2.1 - - [03/Mar/2024:10:%02[3]d:%02[4]d +0000] " +
			"\"GET /products/%[2]d HTTP/1.1\" 200 512 \"-\" \"client/1\"\n"},
	} {
		b.Run(c.format, func(b *testing.B) {
			text, draw := []byte(c.header), zipf(0.99, 1_000_000)
			for i := range lines {
				second := i / rate
				text = fmt.Appendf(text, c.line, second, draw(), second/60, second%60, i%rate*100)
			}
			source := writeTrace(b, Source{}, string(text))
			for b.Loop() {
				if s, err := Summarize(source); err != nil || s.Requests != lines || s.Format != c.format {
					b.Fatal(s.Requests, s.Format, err)
				}
			}
			b.ReportMetric(lines*float64(b.N)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
