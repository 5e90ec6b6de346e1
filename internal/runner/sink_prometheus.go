package runner

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// A prometheusSink publishes the generator's figures, and db_cpu, for Prometheus, as each interval closes.
type prometheusSink struct {
	intervalsOnly
	traffic  []loadgen.Stream
	variant  string // of the current run
	server   *http.Server
	requests *prometheus.CounterVec
	latency  *prometheus.GaugeVec
	lag      *prometheus.GaugeVec
	dbCPU    *prometheus.GaugeVec
}

func newPrometheusSink(address string, traffic []loadgen.Stream) (*prometheusSink, error) {
	listener, err := Listen(address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	s := &prometheusSink{
		traffic: traffic,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cachedrill_requests_total", Help: "Scheduled requests, by how they ended.",
		}, []string{"variant", "stream", "outcome"}),
		latency: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cachedrill_latency_seconds", Help: "Latency from the scheduled instant, in the latest interval.",
		}, []string{"variant", "stream", "percentile"}),
		lag: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cachedrill_lag_p99_seconds", Help: "How late the generator was, in the latest interval.",
		}, []string{"variant", "stream"}),
		dbCPU: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cachedrill_db_cpu_ratio", Help: "The share of its allowance that the database used, in the latest interval.",
		}, []string{"variant"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.requests, s.latency, s.lag, s.dbCPU)
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	s.server = &http.Server{Handler: handler, ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // until close
	return s, nil
}

func (s *prometheusSink) Start(start record.Start) error {
	s.variant = start.Variant
	return nil
}

func (s *prometheusSink) Interval(in record.Interval) error {
	if share, ok := record.NewWindow([]record.Interval{in}).Value(record.DBCPU); ok {
		s.dbCPU.WithLabelValues(s.variant).Set(share)
	} else {
		s.dbCPU.DeleteLabelValues(s.variant)
	}
	for i, stream := range in.Streams {
		name := s.traffic[i].Name
		for _, outcome := range record.Outcomes {
			s.requests.WithLabelValues(s.variant, name, string(outcome)).Add(float64(stream.Counts[outcome]))
		}
		s.lag.WithLabelValues(s.variant, name).Set(stream.Lag.Percentile(99).Seconds())
		for _, p := range []float64{50, 99, 99.9} {
			labels := []string{s.variant, name, strconv.FormatFloat(p, 'f', -1, 64)}
			if stream.Latency.IsZero() { // no answers is not a latency of 0
				s.latency.DeleteLabelValues(labels...)
				continue
			}
			s.latency.WithLabelValues(labels...).Set(stream.Latency.Percentile(p).Seconds())
		}
	}
	return nil
}

func (s *prometheusSink) close() { _ = s.server.Close() }
