package runner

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
	"github.com/cachedrill/cachedrill/internal/servers"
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
		u, err := url.Parse(address)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("URL %d is not one such as http://127.0.0.1:8080/metrics", i+1)
		}
		if first := slices.Index(urls, address); first < i {
			return nil, fmt.Errorf("URLs %d and %d are the same, so their counts would be doubled", first+1, i+1)
		}
	}
	return urls, nil
}

func (o *ownService) watchPrometheus(ctx context.Context, st *stage, s *scenarios.Scenario) error {
	urls, urlErr := prometheusURLs(o.Metrics)
	selectors, seriesErr := o.Metrics.Selectors()
	if err := errors.Join(urlErr, seriesErr); err != nil || len(urls) == 0 {
		return AsInputError(err)
	}
	client, err := o.client()
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, firstScrapeTimeout)
	defer cancel()
	scraper, err := scrape.Start(starting, client, urls, selectors)
	if err != nil {
		return fmt.Errorf("target.metrics.prometheus: %w", err)
	}
	st.onClose(scraper.Close)

	figures := slices.Sorted(maps.Keys(selectors))
	if err := scraper.Alternates(); err != nil {
		reason := "in target.metrics.prometheus, " + err.Error()
		st.noteUnknown(figures, reason)
		return st.lacks(s, figures, reason)
	}
	// A counter may appear only with its first increment, so an expectation waits for
	// it. An abort rule cannot: by the time a misspelling showed, the harm would be done.
	unnamed := func(figure record.Metric) string {
		if !o.hasSeries(figure) {
			return ""
		}
		if named, _ := scraper.Seen(figure); named {
			return ""
		}
		return o.seriesAbsent(figure, "does not have")
	}
	if err := refuseAborts(s, st.variantIn(s), unnamed); err != nil {
		return err
	}

	st.follow("The Prometheus endpoint", probe{read: func(ctx context.Context) servers.Stats {
		counts, breaks := scraper.Read(ctx)
		return servers.Stats{Counts: counts, Breaks: breaks}
	}})
	o.restartWatchers = append(o.restartWatchers, func() (done func()) {
		return scraper.WatchRestart(o.outlivesMetrics(ctx, o.child.Load()))
	})
	st.finalChecks = append(st.finalChecks, func() error {
		scraper.CrossCheck(ctx)
		return o.retractSeries(st, s, scraper, figures)
	})
	return nil
}

// outlivesMetrics returns a test of whether a process that is being stopped still
// takes requests, for when a metrics URL no longer answers.
func (o *ownService) outlivesMetrics(ctx context.Context, old *servers.Process) func(metrics string) bool {
	return func(metrics string) bool {
		// On the service's own port, a connection may reach only a forwarder such as Docker's.
		u, err := url.Parse(metrics)
		if old == nil || err != nil || u.Host == o.base.Host {
			return false
		}
		select {
		case <-old.Exited():
			return false
		default:
			return o.reach(ctx) == nil
		}
	}
}

// retractSeries takes back the counts that proved to mean nothing.
func (o *ownService) retractSeries(
	st *stage, s *scenarios.Scenario, scraper *scrape.Scraper, figures []record.Metric,
) error {
	if err := scraper.Alternates(); err != nil {
		return st.retract(s, figures, "in target.metrics.prometheus, "+err.Error())
	}
	var errs []error
	for _, figure := range figures {
		if _, matched := scraper.Seen(figure); !matched { // its zeros would meet any ceiling
			errs = append(errs, st.retract(s, []record.Metric{figure}, o.seriesAbsent(figure, "never had")))
		}
	}
	return errors.Join(errs...)
}

func (o *ownService) seriesAbsent(figure record.Metric, lacks string) string {
	return fmt.Sprintf("the Prometheus endpoint %s the series %s; correct its name and labels, "+
		"or have the service publish it from 0", lacks, o.Metrics.Series[string(figure)])
}
