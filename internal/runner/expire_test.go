package runner

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
)

func TestExpiryIsAimedAtTheKeysThatTheTrafficReads(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"trace.txt": "903\n902\n901\n902\n901\n901\n", "skus.txt": "b\na\nc\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const none = "none"
	for _, c := range []struct {
		name    string
		streams []string
		fault   string
		idsOnly bool
		want    string
	}{
		{"zipf", []string{"rate: 100"}, "top: 3", false, "1 2 3"},
		{"uniform", []string{"rate: 100, keys: {uniform: 12}"}, "top: 50", false, "1 2 3 4 5 6 7 8 9 10 11 12"},
		{"a trace", []string{"rate: 100, keys: {trace: trace.txt}"}, "top: 2", false, "901 902"},
		{"a trace, on the reference service", []string{"rate: 100, keys: {trace: trace.txt}"}, "top: 2", true, "901 902"},
		{"a key file", []string{"rate: 100, keys: {file: skus.txt}"}, "top: 2", false, "b a"},
		{"a key file, on the reference service", []string{"rate: 100, keys: {file: skus.txt}"}, "top: 2", true, "1 2"},
		// Ranks 1 and 2 of 5,000 draw 21% and 9% of their stream.
		{"streams by their rates", []string{"rate: 1000", "rate: 150, keys: {ids: [hot]}"}, "top: 3", false, "1 hot 2"},
		{"streams that agree", []string{"rate: 1000", "rate: 150, keys: {ids: [2]}"}, "top: 1", false, "2"},
		{"a stream that has ended", []string{"rate: 10", "rate: 900, until: 1s, keys: {ids: [9]}"}, "top: 1", false, "1"},
		{"a much later stream", []string{"rate: 10", "rate: 900, from: 15s, keys: {ids: [9]}"}, "top: 1", false, "1"},
		{"only a much later stream", []string{"rate: 900, from: 15s, keys: {ids: [9]}"}, "top: 1", false, "9"},
		{"absent keys", []string{"rate: 100, keys: {absent: random}"}, "top: 1", false, none},
		{"listed and read", []string{"rate: 100, keys: {ids: [1000]}"}, "ids: [1k, 5]", true, "1000 5"},
		{"listed and never read", []string{"rate: 100, keys: {trace: trace.txt}"}, "ids: [1]", false, none},
		{"listed and read only before", []string{"rate: 100, until: 1s"}, "ids: [1]", true, none},
		{"listed and only written", []string{"rate: 100, writes: 100%"}, "ids: [1]", true, none},
	} {
		plan := loadgen.Plan{
			Keyspace: 5000, Duration: 20 * time.Second, Timeout: time.Second, Interval: time.Second, IDsOnly: c.idsOnly,
		}
		for _, stream := range c.streams {
			plan.Streams = append(plan.Streams, settings.Must[loadgen.Stream]("{"+stream+"}"))
		}
		step := settings.Must[chaos.Step]("{at: 2s, kind: expire, " + c.fault + "}")
		aimed, err := aimExpiries(plan, []chaos.Step{step})
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		want := step.Expire.Aimed(strings.Fields(c.want), c.want != none)
		if got := aimed[0].Expire; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, want)
		}
	}
}
