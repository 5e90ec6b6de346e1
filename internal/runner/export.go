package runner

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

// An exporter publishes the generator's figures for Prometheus, as each
// interval closes. A nil one does nothing.
type exporter struct {
	server   *http.Server
	requests *prometheus.CounterVec
	latency  *prometheus.GaugeVec
	lag      *prometheus.GaugeVec
}

// Listen listens at host:port, or on loopback if given only a port.
func Listen(address string) (net.Listener, error) {
	if !strings.Contains(strings.TrimPrefix(address, ":"), ":") {
		address = "127.0.0.1:" + strings.TrimPrefix(address, ":")
	}
	return net.Listen("tcp", address)
}

func export(address string) (*exporter, error) {
	listener, err := Listen(address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	e := &exporter{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cachedrill_requests_total", Help: "Scheduled requests, by how they ended.",
		}, []string{"variant", "stream", "outcome"}),
		latency: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cachedrill_latency_seconds", Help: "Latency from the scheduled instant, in the latest interval.",
		}, []string{"variant", "stream", "percentile"}),
		lag: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cachedrill_lag_p99_seconds", Help: "How late the generator was, in the latest interval.",
		}, []string{"variant", "stream"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(e.requests, e.latency, e.lag)
	e.server = &http.Server{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = e.server.Serve(listener) }() // until close
	return e, nil
}

func (e *exporter) add(variant string, traffic []loadgen.Stream, in record.Interval) {
	if e == nil {
		return
	}
	for i, stream := range in.Streams {
		name := traffic[i].Name
		for _, outcome := range record.Outcomes {
			e.requests.WithLabelValues(variant, name, string(outcome)).Add(float64(stream.Counts[outcome]))
		}
		e.lag.WithLabelValues(variant, name).Set(stream.Lag.Percentile(99).Seconds())
		for _, p := range []float64{50, 99, 99.9} {
			labels := []string{variant, name, strconv.FormatFloat(p, 'f', -1, 64)}
			if stream.Latency.IsZero() { // no answers is not a latency of 0
				e.latency.DeleteLabelValues(labels...)
				continue
			}
			e.latency.WithLabelValues(labels...).Set(stream.Latency.Percentile(p).Seconds())
		}
	}
}

func (e *exporter) close() { _ = e.server.Close() }
