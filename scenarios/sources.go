package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// Sources says where to read the figures that a client cannot see.
type Sources struct {
	Redis      string            `yaml:"redis" doc:"host:port or a URL of the Redis whose INFO gives hits and misses; by default proxies.redis.upstream."`
	Database   string            `yaml:"database" doc:"A mysql:// URL of the server whose status counters give the queries."`
	Prometheus string            `yaml:"prometheus" doc:"The URL of the service's Prometheus endpoint."`
	Series     map[string]string `yaml:"series" doc:"The counter behind each metric, such as db_queries: 'sql_total{op=\"select\"}'."`
}

// Check refuses series that nothing would read.
func (s Sources) Check() error {
	if (s.Prometheus == "") != (len(s.Series) == 0) {
		return errors.New("prometheus and series go together")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Series)) {
		if m := record.Metric(name); !slices.Contains(record.ServerCounts, m) {
			return fmt.Errorf("series: %w", units.Unknown("metric", m, record.ServerCounts))
		}
	}
	return nil
}
