package httpapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
)

// metrics shows the counters to Prometheus, and ratios and rates over the last
// few seconds: an average since the start would hide an incident behind a good day.
type metrics struct {
	service *target.Service
	mu      sync.Mutex
	samples []sample // one a second, oldest first
}

type sample struct {
	at     time.Time
	counts map[record.Metric]int64
}

const gaugeSeconds = 15

func newMetrics(s *target.Service) *metrics {
	m := &metrics{service: s}
	m.samples = []sample{m.now()}
	return m
}

func (m *metrics) now() sample { return sample{time.Now(), m.service.Counts()} }

func (m *metrics) sampleEverySecond(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		m.mu.Lock()
		m.samples = append(m.samples, m.now())
		m.samples = m.samples[max(len(m.samples)-gaugeSeconds, 0):]
		m.mu.Unlock()
	}
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(m, collectors.NewGoCollector(), process)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Describe declares nothing, because Enable adds metrics.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect sends the metrics.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	then, now := m.samples[0], m.now()
	m.mu.Unlock()
	recent := func(metrics ...record.Metric) (sum float64) {
		for _, metric := range metrics {
			sum += float64(now.counts[metric] - then.counts[metric])
		}
		return sum
	}
	send := func(kind prometheus.ValueType, name, help string, labels prometheus.Labels, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
	}
	ratio := func(layer string, hits record.Metric, others ...record.Metric) {
		// With no lookups there is no ratio, and a 0 would raise an alert.
		if all := recent(hits) + recent(others...); all > 0 {
			send(prometheus.GaugeValue, "cache_hit_ratio", "Hits as a share of lookups, over the last 15 seconds.",
				prometheus.Labels{"layer": layer}, recent(hits)/all)
		}
	}

	ratio("local", record.LocalHits, record.LocalMisses)
	ratio("redis", record.RedisHits, record.RedisMisses, record.RedisErrors)
	send(prometheus.GaugeValue, "cache_miss_to_db_qps", "Reads asked of the database a second, over the last 15 seconds.",
		nil, recent(record.DBDemand)/max(now.at.Sub(then.at), time.Millisecond).Seconds())
	send(prometheus.CounterValue, "bloom_filter_false_positive",
		"Requests for absent IDs that the Bloom filter let through.", nil, float64(now.counts[record.BloomFalsePositives]))
	send(prometheus.CounterValue, "cache_lock_contention", "Requests that found a rebuild lock taken.",
		nil, float64(now.counts[record.LockWaits]))
	send(prometheus.GaugeValue, "cachedrill_queue_length", "Requests waiting for a worker.",
		nil, float64(m.service.QueueLength()))
	for metric, n := range now.counts {
		send(prometheus.CounterValue, "cachedrill_"+string(metric)+"_total", "The service's count of "+string(metric)+".",
			nil, float64(n))
	}
}
