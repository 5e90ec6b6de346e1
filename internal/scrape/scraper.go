package scrape

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// restartPoll is how often endpoints are read while we restart the service.
	restartPoll    = 20 * time.Millisecond
	restartTimeout = 500 * time.Millisecond
	// maxFailedPolls allows for a process that closes its ports one after another.
	maxFailedPolls = 2
)

// A Scraper adds up counters over several endpoints.
type Scraper struct {
	endpoints []*endpoint
	selectors map[record.Metric]Selector

	background context.Context // ends at Close
	stop       context.CancelFunc
	workers    sync.WaitGroup
	restarting atomic.Bool

	lastGrowth float64       // of all the metrics, at the last Read
	sawGrowth  chan struct{} // holds a token if Read has seen growth since the last round of cross-checks
}

// Start reads every endpoint for the first time. The caller must Close the Scraper.
func Start(
	ctx context.Context, client *http.Client, urls []string, selectors map[record.Metric]Selector,
) (*Scraper, error) {
	s := &Scraper{selectors: selectors, sawGrowth: make(chan struct{}, 1)}
	for _, address := range urls {
		s.endpoints = append(s.endpoints, newEndpoint(address, client, selectors))
	}
	s.background, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.scrape(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.CrossCheck(ctx)
	s.workers.Go(s.crossCheckUnderLoad)
	return s, nil
}

// Close ends the scrapes that go on in the background.
func (s *Scraper) Close() {
	s.stop()
	s.workers.Wait()
	for _, e := range s.endpoints {
		e.client.CloseIdleConnections()
	}
}

// forEachEndpoint runs a job on all the endpoints at once.
func (s *Scraper) forEachEndpoint(job func(i int, e *endpoint)) {
	var running sync.WaitGroup
	for i, e := range s.endpoints {
		running.Go(func() { job(i, e) })
	}
	running.Wait()
}

func (s *Scraper) scrape(ctx context.Context) error {
	errs := make([]error, len(s.endpoints))
	s.forEachEndpoint(func(i int, e *endpoint) {
		if err := e.scrape(ctx); err != nil {
			errs[i] = fmt.Errorf("reading %s: %w", s.name(i), err)
		}
	})
	return errors.Join(errs...)
}

// name tells the user which endpoint is meant, without its address.
func (s *Scraper) name(i int) string {
	if len(s.endpoints) == 1 {
		return "the URL"
	}
	return fmt.Sprintf("URL %d of %d", i+1, len(s.endpoints))
}

// Read scrapes the endpoints, and returns each metric's growth since Start. A
// metric is absent unless every endpoint gave it. Its breaks count the times
// that some growth may have been lost. Calls must not overlap.
func (s *Scraper) Read(ctx context.Context) (counts map[record.Metric]int64, breaks map[record.Metric]int) {
	err := s.scrape(ctx)
	var growth float64
	counts, breaks = map[record.Metric]int64{}, map[record.Metric]int{}
	for metric := range s.selectors {
		sum := s.sum(metric)
		growth += sum.growth
		breaks[metric] = sum.breaks
		if err == nil && sum.upToDate {
			// Only the total is rounded, so fractions add up. The margin is for tenths that sum to 0.999...
			counts[metric] = int64(math.Floor(sum.growth + 1e-6))
		}
	}
	if growth > s.lastGrowth && len(s.sawGrowth) == 0 {
		s.sawGrowth <- struct{}{}
	}
	s.lastGrowth = growth
	return counts, breaks
}

// sum is a metric's counter over all the endpoints.
func (s *Scraper) sum(metric record.Metric) counter {
	sum := counter{upToDate: true}
	for _, e := range s.endpoints {
		e.mu.Lock()
		p := e.tracker.metrics[metric]
		sum.growth += p.growth
		sum.breaks += p.breaks
		sum.upToDate = sum.upToDate && p.upToDate
		sum.nameSeen = sum.nameSeen || p.nameSeen
		sum.labelsSeen = sum.labelsSeen || p.labelsSeen
		e.mu.Unlock()
	}
	return sum
}

// Seen reports whether any page has had a metric's name, and whether any series
// has had its labels too. Until one has, its zeros may be a misspelling.
func (s *Scraper) Seen(metric record.Metric) (name, labels bool) {
	sum := s.sum(metric)
	return sum.nameSeen, sum.labelsSeen
}

// WatchRestart is called just before we restart the service, and done once it is
// ready again. Meanwhile the endpoints are read often, to have the old process's
// last counts and to see the new one's start from zero.
//
// stillServes reports whether the old process takes requests although this URL has
// stopped answering. What it counts then is lost, so the growth is a lower bound.
func (s *Scraper) WatchRestart(stillServes func(url string) bool) (done func()) {
	s.restarting.Store(true)
	s.forEachEndpoint(func(_ int, e *endpoint) {
		err := s.scrapeInRestart(e)
		e.setPlannedRestart(err == nil)
	})

	ready := make(chan struct{})
	var polling sync.WaitGroup
	for _, e := range s.endpoints {
		polling.Go(func() { s.pollUntil(ready, e, stillServes) })
	}
	return func() {
		close(ready)
		polling.Wait()
		s.restarting.Store(false)
	}
}

// pollUntil reads an endpoint every restartPoll, until ready is closed.
func (s *Scraper) pollUntil(ready <-chan struct{}, e *endpoint, stillServes func(url string) bool) {
	failedPolls := 0
	for {
		select {
		case <-time.After(restartPoll):
			err := s.scrapeInRestart(e) // it fails while the service is down
			if err == nil || !stillServes(e.url) {
				failedPolls = 0
				continue
			}
			failedPolls++
			if failedPolls > maxFailedPolls {
				e.setMissedEnd()
			}
		case <-ready:
			if err := s.scrapeInRestart(e); err == nil {
				e.setPlannedRestart(false) // if it did not restart by now, it is another process
			}
			return
		}
	}
}

func (s *Scraper) scrapeInRestart(e *endpoint) error {
	ctx, cancel := context.WithTimeout(s.background, restartTimeout)
	defer cancel()
	return e.scrape(ctx)
}
