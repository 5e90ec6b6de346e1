package format

import (
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Number(0), "0"},
		{Number(0.25), "0.25"},
		{Number(998), "998"},
		{Number(4600), "4,600"},
		{Number(9999.9), "10k"},
		{Number(120_000), "120k"},
		{Number(999_900), "1M"},
		{Count(-123_456), "-123,456"},
		{Percent(1), "100%"},
		{Percent(0.9999999), "99.99999%"},
		{Percent(0.99989), "99.989%"},
		{Percent(0.6), "60%"},
		{Percent(1e-7), "0.00001%"},
		{Seconds(0.00054), "0.54 ms"},
		{Seconds(0.015), "15 ms"},
		{Seconds(0.9999), "1 s"},
		{Bytes(1.25e9), "1.25 GB"},
		{Span(16002*time.Millisecond, 18*time.Second), "16.002–18 s"},
		{Span(time.Second, time.Second), "1 s"},
		{Plain("a\x1b[2J\n\u202eb\xff"), "a [2J b?"},
		{Shorten("variant-number-12", 9), "vari…r-12"},
		{Shorten("缓存穿透和缓存雪崩", 9), "缓存…雪崩"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
