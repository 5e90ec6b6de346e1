package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/internal/scrape"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// Sources says where to read the figures that a client cannot see.
type Sources struct {
	Redis      string            `yaml:"redis" doc:"host:port or a URL of the Redis whose INFO gives hits and misses; by default proxies.redis.upstream."`
	Database   string            `yaml:"database" doc:"A mysql:// or postgres:// URL of the server whose counters give the queries."`
	Prometheus []string          `yaml:"prometheus" doc:"The URL of the service's Prometheus endpoint, or a list with each instance's."`
	Series     map[string]string `yaml:"series" doc:"The counter behind each metric, such as db_queries: 'sql_total{op=\"select\"}'."`
}

// Check refuses series that cannot be read, or that nothing would read.
func (s Sources) Check() error {
	hasURL := slices.ContainsFunc(s.Prometheus, func(url string) bool { return url != "" })
	if hasURL != (len(s.Series) > 0) {
		return errors.New("prometheus and series go together")
	}
	if _, err := s.Selectors(); err != nil {
		return fmt.Errorf("series: %w", err)
	}
	ratios := [][2]record.Metric{{record.LocalHits, record.LocalMisses}, {record.RedisHits, record.RedisMisses}}
	for _, pair := range ratios {
		_, hits := s.Series[string(pair[0])]
		_, misses := s.Series[string(pair[1])]
		if hits != misses {
			return fmt.Errorf("series: a ratio needs a series for both %s and %s", pair[0], pair[1])
		}
	}
	return nil
}

// Selectors parses the series.
func (s Sources) Selectors() (map[record.Metric]scrape.Selector, error) {
	selectors := map[record.Metric]scrape.Selector{}
	for _, name := range slices.Sorted(maps.Keys(s.Series)) {
		metric := record.Metric(name)
		if !slices.Contains(record.ServerCounts, metric) {
			return nil, units.Unknown("metric", metric, record.ServerCounts)
		}
		selector, err := scrape.ParseSelector(s.Series[name])
		if err != nil {
			return nil, err
		}
		selectors[metric] = selector
	}
	return selectors, nil
}
