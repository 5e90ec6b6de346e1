package scrape

import (
	"context"
	"fmt"
	"time"
)

// A URL may lead to a load balancer. If the instances behind it share the load
// evenly, their counters rise from one interval to the next just as one instance's
// would, at a fraction of the true rate. Scraped back to back, though, they go up
// and down. A cross-check is such a run of scrapes.
//
// Under round robin the instances' counters are equal half of the time, and may
// end equal. So many short cross-checks are made once the counters begin to move.
const (
	thoroughScrapes = 10 // in a cross-check with no load
	lightScrapes    = 4  // in one under load
	checkTimeout    = 3 * time.Second

	earlyChecks   = 24
	earlyPause    = 37 * time.Millisecond // out of step with any round rate
	latePause     = 5 * time.Second
	pausePerCheck = 10 // a pause is at least so many times as long as the check, to spare a slow endpoint
)

// CrossCheck looks thoroughly for a balancer. It tells most when there is no load.
func (s *Scraper) CrossCheck(ctx context.Context) { s.crossCheck(ctx, thoroughScrapes) }

// crossCheckUnderLoad runs until the Scraper is closed.
func (s *Scraper) crossCheckUnderLoad() {
	for checks := 0; s.BalancerError() == nil; checks++ {
		pause, awaitGrowth := earlyPause, checks == 0
		if checks >= earlyChecks {
			pause, awaitGrowth = latePause, true
		}
		if awaitGrowth {
			select {
			case <-s.sawGrowth:
			case <-s.background.Done():
				return
			}
		}
		began := time.Now()
		if !s.restarting.Load() {
			s.crossCheck(s.background, lightScrapes)
		}
		select {
		case <-time.After(max(pause, pausePerCheck*time.Since(began))):
		case <-s.background.Done():
			return
		}
	}
}

func (s *Scraper) crossCheck(ctx context.Context, scrapes int) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	s.forEachEndpoint(func(_ int, e *endpoint) { e.crossCheck(ctx, scrapes) })
}

// crossCheck gives each scrape a new connection, since a balancer may choose once
// for a connection. One step back may be a reset or a restart. Only another
// instance explains a return to where the counters were before it.
func (e *endpoint) crossCheck(ctx context.Context, scrapes int) {
	client := isolatedClient(e.client, false)
	p := &parser{selectors: e.parser.selectors, parsed: map[string]Selector{}}
	stepsBackFrom := func(now, from page) bool { return now.otherProcess(from) || now.wentBack(from) }
	var before page
	var beforeStep *page // the page before the first step back
	for i := range scrapes {
		now, err := e.fetch(ctx, client, p)
		if err != nil {
			return // it may be restarting, which would explain anything that follows
		}
		stepsBack := i > 0 && stepsBackFrom(now, before)
		if beforeStep != nil && (stepsBack || !stepsBackFrom(now, *beforeStep)) {
			e.balanced.Store(true)
			return
		}
		if stepsBack {
			beforeStep = new(before)
		}
		before = now
	}
}

// BalancerError returns an error if an endpoint has proved to be several processes
// in turn. None of the counts then means anything.
func (s *Scraper) BalancerError() error {
	for i, e := range s.endpoints {
		if e.isBalanced() {
			return fmt.Errorf("%s answers from several instances or workers in turn, or a series is not a counter; "+
				"list each instance's own URL, not a balancer's", s.name(i))
		}
	}
	return nil
}

func (e *endpoint) isBalanced() bool {
	const failoverAndBack = 2 // changes of process that need no balancer to explain them
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.balanced.Load() || e.tracker.processChanges > failoverAndBack
}
