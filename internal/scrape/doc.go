// Package scrape follows counters on a service's Prometheus endpoints through
// what happens to them in a drill: series that appear late, restarts, and a load
// balancer in front of several instances.
//
// A [Scraper] has one endpoint for each URL. A scrape fetches a page, a parser
// takes from it the series that each [Selector] matches, and the endpoint's
// tracker adds their growth since the last page. [Scraper.Read] sums the trackers.
//
// Growth is never overstated. Where some may have been lost, as in a restart, the
// metric gets a break, which tells the analysis that it has only a lower bound.
// Behind a balancer no count can be trusted; see [Scraper.BalancerError].
package scrape
