package runner

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/record"
)

const maxScrape = 32 << 20

type families = map[string]*dto.MetricFamily

func parseMetrics(text io.Reader) (families, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(text)
}

// A selector is a counter's name and some of its labels: sql_total{op="select"}.
type selector struct {
	name   string
	labels []*dto.LabelPair
}

func parseSelector(text string) (selector, error) {
	// With a value it is a line of the exposition format.
	parsed, err := parseMetrics(strings.NewReader(text + " 0\n"))
	for name, family := range parsed {
		if err == nil {
			return selector{name, family.Metric[0].Label}, nil
		}
	}
	return selector{}, fmt.Errorf(`%q is not a series such as sql_total{op="select"}`, text)
}

// total adds the series that match. A labelled one appears only once it has
// counted something, so it is enough that the counter is there.
func (s selector) total(scraped families) (sum float64, ok bool) {
	family, ok := scraped[s.name]
	if base, counts := strings.CutSuffix(s.name, "_count"); !ok && counts {
		family, ok = scraped[base]
	}
	for _, m := range family.GetMetric() {
		missing := func(want *dto.LabelPair) bool {
			return !slices.ContainsFunc(m.Label, func(l *dto.LabelPair) bool {
				return l.GetName() == want.GetName() && l.GetValue() == want.GetValue()
			})
		}
		if !slices.ContainsFunc(s.labels, missing) {
			sum += m.GetCounter().GetValue() + m.GetUntyped().GetValue() + m.GetGauge().GetValue() +
				float64(m.GetHistogram().GetSampleCount()+m.GetSummary().GetSampleCount())
		}
	}
	return sum, ok && !math.IsNaN(sum)
}

func (o *ownService) watchPrometheus(ctx context.Context, st *stage, address string) error {
	client, err := o.client()
	if err != nil {
		return err
	}
	st.onClose(client.CloseIdleConnections)
	scrape := func(ctx context.Context) (families, error) {
		reply, err := get(ctx, client, address)
		if err != nil {
			return nil, err
		}
		defer reply.Body.Close()
		return parseMetrics(io.LimitReader(reply.Body, maxScrape))
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := scrape(ctx); err != nil {
		return err
	}

	selectors, matched := map[record.Metric]selector{}, map[record.Metric]bool{}
	for _, name := range slices.Sorted(maps.Keys(o.Metrics.Series)) {
		metric, series := record.Metric(name), o.Metrics.Series[name]
		if selectors[metric], err = parseSelector(series); err != nil {
			return Refuse(err)
		}
		switch metric {
		case record.RedisHits, record.LocalHits:
			st.sources["hit_ratio"] = "the Prometheus series " + series
		case record.DBQueries, record.DBDemand:
			st.sources["db_queries"] = "the Prometheus series " + series
		}
	}
	st.probes = append(st.probes, probe{read: func(ctx context.Context) stack.Stats {
		scraped, err := scrape(ctx)
		counts := map[record.Metric]int64{}
		for metric, s := range selectors {
			if sum, ok := s.total(scraped); ok && err == nil {
				counts[metric], matched[metric] = int64(sum), matched[metric] || sum > 0
			}
		}
		return stack.Stats{Counts: counts}
	}})
	st.lateNotes = append(st.lateNotes, func() (notes []string) {
		for _, metric := range slices.Sorted(maps.Keys(selectors)) {
			if !matched[metric] {
				notes = append(notes, fmt.Sprintf("The series %s never counted anything; check its name and labels.", o.Metrics.Series[string(metric)]))
			}
		}
		return notes
	})
	return nil
}
