package system

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/scrape"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

const firstScrapeTimeout = 10 * time.Second

// prometheusURLs expands and checks the endpoints. Its errors show none of them.
func prometheusURLs(m scenarios.Sources) ([]string, error) {
	if len(m.Series) == 0 {
		return nil, nil
	}
	urls, err := secret.ExpandAll(m.Prometheus...)
	if err != nil {
		return nil, err
	}
	for i, address := range urls {
		if checkWebAddress(address) != nil {
			return nil, fmt.Errorf("URL %d is not one such as http://127.0.0.1:8080/metrics", i+1)
		}
		if first := slices.Index(urls, address); first < i {
			return nil, fmt.Errorf("URLs %d and %d are the same, so their counts would be doubled", first+1, i+1)
		}
	}
	return urls, nil
}

// probePrometheus adds a probe of the series that target.metrics names, unless their
// endpoint is a balancer that alternates between instances.
func (u *userService) probePrometheus(ctx context.Context) error {
	urls, urlErr := prometheusURLs(u.target.Metrics)
	selectors, seriesErr := u.target.Metrics.Selectors()
	if err := errors.Join(urlErr, seriesErr); err != nil || len(urls) == 0 {
		return AsInputError(err)
	}
	client, err := u.httpClient()
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, firstScrapeTimeout)
	defer cancel()
	scraper, err := scrape.Start(starting, client, urls, selectors)
	if err != nil {
		return fmt.Errorf("target.metrics.prometheus: %w", err)
	}
	u.onClose(scraper.Close)

	u.series = slices.Sorted(maps.Keys(selectors))
	if err := scraper.BalancerError(); err != nil {
		reason := "in target.metrics.prometheus, " + err.Error()
		u.noteNoData(u.series, reason)
		return u.dropSource(u.series, reason)
	}
	u.scraper = scraper
	u.probes = append(u.probes, probe.Probe{Name: "The Prometheus endpoint", Read: u.readSeries})

	// A counter may appear only with its first increment, so an expectation waits for
	// it. An abort rule cannot: by the time a misspelling showed, the harm would be done.
	absent := reasons{}
	for _, figure := range u.series {
		if named, _ := scraper.Seen(figure); !named {
			absent[figure] = u.absentSeriesReason(figure, "does not have")
		}
	}
	return checkAbortRules(u.scenario, u.variant, absent)
}

func (u *userService) readSeries(ctx context.Context) meter.Stats {
	counts, breaks := u.scraper.Read(ctx)
	return meter.Stats{Counts: counts, Breaks: breaks}
}

// outlivesMetrics returns a test of whether a process that is being stopped still
// takes requests, for when a metrics URL no longer answers.
func (u *userService) outlivesMetrics(ctx context.Context, old *local.Process) func(metricsURL string) bool {
	return func(metricsURL string) bool {
		// On the service's own port, a connection may reach only a forwarder such as Docker's.
		metrics, err := url.Parse(metricsURL)
		if old == nil || err != nil || metrics.Host == u.origin.Host || machine.HasExited(old) {
			return false
		}
		return u.dial(ctx) == nil
	}
}

// retractFalseSeries takes back the counts that proved to mean nothing.
func (u *userService) retractFalseSeries(ctx context.Context) {
	u.scraper.CrossCheck(ctx)
	if err := u.scraper.BalancerError(); err != nil {
		u.retract(u.series, "in target.metrics.prometheus, "+err.Error())
		return
	}
	for _, figure := range u.series {
		if _, matched := u.scraper.Seen(figure); !matched { // its zeros would meet any ceiling
			u.retract([]record.Metric{figure}, u.absentSeriesReason(figure, "never had"))
		}
	}
}

func (u *userService) absentSeriesReason(figure record.Metric, verb string) string {
	return fmt.Sprintf("the Prometheus endpoint %s the series %s; correct its name and labels, "+
		"or have the service publish it from 0", verb, u.target.Metrics.Series[string(figure)])
}
