package report

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
)

// maxLogName is in terminal columns.
const maxLogName = 60

// logNames gives each variant a file name that stays in the folder, and differs
// from the others on a file system that ignores case.
func logNames(variants []record.Variant) (names []string) {
	taken := map[string]bool{}
	for _, v := range variants {
		base := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-+.", r) {
				return r
			}
			return '_'
		}, v.Name)
		base, _ = format.Cut(strings.TrimLeft(base, ".-"), maxLogName)
		base = cmp.Or(base, "variant")
		name := base
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		taken[strings.ToLower(name)] = true
		names = append(names, name+".hlog")
	}
	return names
}

// hlog is the variant's latency as an HdrHistogram log: all streams together,
// a line for each interval, and its repeats at the times they ran.
func (v *variantView) hlog() ([]byte, error) {
	var log bytes.Buffer
	log.WriteString("#[Histogram log format version 1.3]\n")
	if len(v.runs) > 0 {
		start := v.runs[0].At.UTC()
		seconds := float64(start.UnixMilli()) / 1e3
		fmt.Fprintf(&log, "#[StartTime: %.3f (seconds since epoch), %s]\n", seconds, start.Format(time.RFC3339))
		fmt.Fprintf(&log, "#[BaseTime: %.3f (seconds since epoch)]\n", seconds)
	}
	log.WriteString(`"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"` + "\n")
	var encoder record.HdrEncoder
	for _, run := range v.runs {
		for _, w := range run.timeline {
			at, latency := run.At.Sub(v.runs[0].At)+w.From, w.Latency()
			maxMillis := latency.Max().Seconds() * 1e3
			fmt.Fprintf(&log, "%.3f,%.3f,%.3f,%s\n", at.Seconds(), w.Length.Seconds(), maxMillis, encoder.Encode(latency))
		}
	}
	return log.Bytes(), nil
}
