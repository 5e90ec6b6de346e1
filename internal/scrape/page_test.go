package scrape

import (
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

const metric = record.DBDemand

func selecting(t *testing.T, text string) map[record.Metric]Selector {
	t.Helper()
	selector, err := ParseSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	return map[record.Metric]Selector{metric: selector}
}

func TestOnlyTheSeriesAskedForMustBeSound(t *testing.T) {
	const malformed = -1
	const selects = `sql_total{op="select"}`
	for name, c := range map[string]struct {
		selector, page string
		want           float64
	}{
		"labels are summed": {
			selects, "sql_total{op=\"select\",db=\"a\"} 1\nsql_total{db=\"b\",op=\"select\",} 2\nsql_total{op=\"insert\"} 9", 3,
		},
		"a longer name": {"sql_total", "sql_total 4\nsql_total_bytes 100\nmysql_total 100\n", 4},
		"a timestamp":   {"sql_total", "sql_total 4e1 1700000000000\r\n", 40},
		"OpenMetrics": {
			selects, "# TYPE sql counter\nsql_total{op=\"select\"} 5.0 # {trace_id=\"a}\"} 1.0 1.5\n" +
				"sql_created{op=\"select\"} 1e9\n# EOF\n", 5,
		},
		"an exemplar and no labels": {"sql_total", "sql_total 5.0 # {trace_id=\"a\"} 1.0 1.5\n", 5},
		"awkward label values":      {selects, `sql_total{text="a } \" # b 7",op="select"} 6`, 6},
		"a quoted name":             {`{"sql.queries"}`, `{"sql.queries",op="select"} 7`, 7},
		"a histogram's count": {
			"sql_seconds_count", "# TYPE sql_seconds histogram\nsql_seconds_sum 1\nsql_seconds_count 8\n", 8,
		},
		"a summary by its name": {
			"sql_seconds", "# TYPE sql_seconds summary\nsql_seconds{quantile=\"0.5\"} NaN\nsql_seconds_count 8\n", 8,
		},
		"flaws elsewhere": {
			selects, "# TYPE a gauge\n# TYPE a gauge\na{b=c} x\n\xff{\n" +
				"sql_total{op=\"insert\"} NaN\nsql_total{op=\"select\"} 2\n", 2,
		},
		"not a number":  {selects, `sql_total{op="select"} NaN`, malformed},
		"broken labels": {selects, "sql_total{op=\"select\"} 1\nsql_total{op=select} 2\n", malformed},
		"no value":      {"sql_total", "sql_total\n", malformed},
	} {
		p := parser{selectors: selecting(t, c.selector), parsed: map[string]Selector{}}
		page, err := p.parse([]byte(c.page))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got float64
		for _, value := range page.families[metric].series {
			got += value
		}
		if page.families[metric].malformed {
			got = malformed
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestWhatIsNotASelector(t *testing.T) {
	for _, text := range []string{"", "rate(a[1m])", "a 1", "a 1\nb", `a{b=~"c"}`, "# a"} {
		if _, err := ParseSelector(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
