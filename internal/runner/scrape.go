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
func (s selector) total(scraped families) (sum float64, ok, matched bool) {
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
			matched = true
			sum += m.GetCounter().GetValue() + m.GetUntyped().GetValue() + m.GetGauge().GetValue() +
				float64(m.GetHistogram().GetSampleCount()+m.GetSummary().GetSampleCount())
		}
	}
	return sum, ok && !math.IsNaN(sum), matched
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
	selectors, err := o.selectors(st.sources)
	if err != nil {
		return Refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := scrape(ctx); err != nil {
		return err
	}

	matched := map[record.Metric]bool{} // has an entry once the counter has been seen
	st.follow("The Prometheus endpoint", probe{read: func(ctx context.Context) stack.Stats {
		scraped, err := scrape(ctx)
		counts := map[record.Metric]int64{}
		for metric, s := range selectors {
			if sum, ok, found := s.total(scraped); ok && err == nil {
				counts[metric], matched[metric] = int64(sum), matched[metric] || found
			}
		}
		return stack.Stats{Counts: counts}
	}})
	for _, metric := range slices.Sorted(maps.Keys(selectors)) {
		series := o.Metrics.Series[string(metric)]
		st.lateNotes = append(st.lateNotes, func() []string {
			if _, seen := matched[metric]; seen {
				return nil
			}
			return []string{fmt.Sprintf("The endpoint has no series %s, so %s has no data.", series, metric)}
		})
		// Its zeros would meet any ceiling.
		st.finalChecks = append(st.finalChecks, func() error {
			if found, seen := matched[metric]; seen && !found {
				return fmt.Errorf("no series ever had the labels of %s; correct them, or have the service publish it from 0", series)
			}
			return nil
		})
	}
	return nil
}

// selectors reads the scenario's series, and names them as sources.
func (o *ownService) selectors(sources map[string]string) (_ map[record.Metric]selector, err error) {
	series, selectors := o.Metrics.Series, map[record.Metric]selector{}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		if selectors[record.Metric(name)], err = parseSelector(series[name]); err != nil {
			return nil, err
		}
	}
	for _, pair := range [][2]record.Metric{{record.LocalHits, record.LocalMisses}, {record.RedisHits, record.RedisMisses}} {
		hits, misses := series[string(pair[0])], series[string(pair[1])]
		if (hits == "") != (misses == "") {
			return nil, fmt.Errorf("a ratio needs a series for both %s and %s", pair[0], pair[1])
		}
	}
	for figure, metrics := range map[string][]record.Metric{
		"hit_ratio": {record.RedisHits, record.LocalHits}, "db_queries": {record.DBQueries, record.DBDemand},
	} {
		var from []string
		if server := sources[figure]; server != "" && series[string(metrics[0])] == "" {
			from = append(from, server)
		}
		for _, metric := range metrics {
			if text := series[string(metric)]; text != "" {
				from = append(from, fmt.Sprintf("the Prometheus series %s for %s", text, metric))
			}
		}
		if len(from) > 0 {
			sources[figure] = strings.Join(from, ", and ")
		}
	}
	return selectors, nil
}
