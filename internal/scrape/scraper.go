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
	// maxBlindPolls allows for a process that closes its ports one after another.
	maxBlindPolls = 2
)

// A Scraper adds up counters over several endpoints.
type Scraper struct {
	endpoints []*endpoint
	selectors map[record.Metric]Selector

	background context.Context // ends at Close
	stop       context.CancelFunc
	working    sync.WaitGroup
	restarting atomic.Bool

	lastGrowth float64       // of all the metrics, at the last Read
	growing    chan struct{} // holds a token if Read has seen growth since the last round of cross-checks
}

// Start reads every endpoint for the first time. The caller must Close the Scraper.
func Start(
	ctx context.Context, client *http.Client, urls []string, selectors map[record.Metric]Selector,
) (*Scraper, error) {
	s := &Scraper{selectors: selectors, growing: make(chan struct{}, 1)}
	for _, address := range urls {
		s.endpoints = append(s.endpoints, newEndpoint(address, client, selectors))
	}
	s.background, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.scrape(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.CrossCheck(ctx)
	s.working.Go(s.crossCheckUnderLoad)
	return s, nil
}

// Close ends the scrapes that go on in the background.
func (s *Scraper) Close() {
	s.stop()
	s.working.Wait()
	for _, e := range s.endpoints {
		e.client.CloseIdleConnections()
	}
}

// each runs a job on all the endpoints at once.
func (s *Scraper) each(job func(i int, e *endpoint)) {
	var running sync.WaitGroup
	for i, e := range s.endpoints {
		running.Go(func() { job(i, e) })
	}
	running.Wait()
}

func (s *Scraper) scrape(ctx context.Context) error {
	errs := make([]error, len(s.endpoints))
	s.each(func(i int, e *endpoint) {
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
		if err == nil && sum.current {
			// Only the total is rounded, so fractions add up. The margin is for tenths that sum to 0.999...
			counts[metric] = int64(math.Floor(sum.growth + 1e-6))
		}
	}
	if growth > s.lastGrowth && len(s.growing) == 0 {
		s.growing <- struct{}{}
	}
	s.lastGrowth = growth
	return counts, breaks
}

// sum is a metric's progress over all the endpoints.
func (s *Scraper) sum(metric record.Metric) progress {
	sum := progress{current: true}
	for _, e := range s.endpoints {
		e.mu.Lock()
		p := e.tracker.metrics[metric]
		sum.growth += p.growth
		sum.breaks += p.breaks
		sum.current = sum.current && p.current
		sum.named = sum.named || p.named
		sum.matched = sum.matched || p.matched
		e.mu.Unlock()
	}
	return sum
}

// Seen reports whether any page has had a metric's name, and whether any series
// has had its labels too. Until one has, its zeros may be a misspelling.
func (s *Scraper) Seen(metric record.Metric) (name, labels bool) {
	sum := s.sum(metric)
	return sum.named, sum.matched
}

// WatchRestart is called just before we restart the service, and done once it is
// ready again. Meanwhile the endpoints are read often, to have the old process's
// last counts and to see the new one's start from zero.
//
// stillServes reports whether the old process takes requests although this URL has
// stopped answering. What it counts then is lost, so the growth is a lower bound.
func (s *Scraper) WatchRestart(stillServes func(url string) bool) (done func()) {
	s.restarting.Store(true)
	s.each(func(_ int, e *endpoint) {
		err := s.scrapeInRestart(e)
		e.setOurRestart(err == nil)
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

func (s *Scraper) pollUntil(ready <-chan struct{}, e *endpoint, stillServes func(url string) bool) {
	blindPolls := 0
	for {
		select {
		case <-time.After(restartPoll):
			err := s.scrapeInRestart(e) // it fails while the service is down
			if err == nil || !stillServes(e.url) {
				blindPolls = 0
				continue
			}
			blindPolls++
			if blindPolls > maxBlindPolls {
				e.missEnd()
			}
		case <-ready:
			if err := s.scrapeInRestart(e); err == nil {
				e.setOurRestart(false) // if it did not restart by now, it is another process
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
