package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

const (
	maxPageBytes = 32 << 20
	// shortestKeepAlive is under the time for which common servers keep an idle connection.
	shortestKeepAlive = 1500 * time.Millisecond
	// accept prefers the plainer format, and leaves out protobuf.
	accept = "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5, */*;q=0.1"
)

// An endpoint is one URL, which should be one process.
type endpoint struct {
	url    string
	client *http.Client

	// scrapeLock is held across a scrape, so that pages reach the tracker in order. It
	// is a channel so that a wait for it can be cancelled.
	scrapeLock chan struct{}
	parser     parser
	// keepAliveUntil is how long the last scrape's connection is expected to stay open.
	keepAliveUntil time.Time

	mu      sync.Mutex
	tracker tracker

	balanced atomic.Bool // a cross-check has found several processes
}

func newEndpoint(address string, client *http.Client, selectors map[record.Metric]Selector) *endpoint {
	e := &endpoint{url: address, client: isolatedClient(client, true), scrapeLock: make(chan struct{}, 1)}
	e.parser = parser{selectors: selectors, parsed: map[string]Selector{}}
	e.tracker.metrics = map[record.Metric]*counter{}
	for metric := range selectors {
		e.tracker.metrics[metric] = &counter{}
	}
	return e
}

// isolatedClient copies a client, so that it shares no connection with another.
func isolatedClient(client *http.Client, keepAlive bool) *http.Client {
	own := *client
	if transport, ok := client.Transport.(*http.Transport); ok {
		transport = transport.Clone()
		transport.DisableKeepAlives = !keepAlive
		own.Transport = transport
	}
	return &own
}

// scrape reads the next page into the tracker.
func (e *endpoint) scrape(ctx context.Context) error {
	select {
	case e.scrapeLock <- struct{}{}:
		defer func() { <-e.scrapeLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	requestedAt := time.Now()
	var reused atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }}
	page, err := e.fetch(httptrace.WithClientTrace(ctx, trace), e.client, &e.parser)
	// A kept-alive connection that had to be opened again is a sign of a restart.
	dropped := !reused.Load() && requestedAt.Before(e.keepAliveUntil)
	e.keepAliveUntil = time.Time{}
	if err == nil && reused.Load() && !page.closesConnection {
		e.keepAliveUntil = requestedAt.Add(shortestKeepAlive)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.refused = e.tracker.refused || errors.Is(err, syscall.ECONNREFUSED)
	e.tracker.dropped = e.tracker.dropped || dropped
	if err == nil {
		e.tracker.add(page, requestedAt)
	}
	return err
}

// fetch gets one page. Its errors leave out the URL, which may hold a secret.
func (e *endpoint) fetch(ctx context.Context, client *http.Client, p *parser) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return page{}, errors.New("it is not a valid URL")
	}
	request.Header.Set("Accept", accept)
	reply, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return page{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return page{}, fmt.Errorf("it answered with status %d", reply.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxPageBytes+1))
	switch {
	case err != nil:
		return page{}, err
	case len(text) > maxPageBytes:
		return page{}, fmt.Errorf("its page is over %d MiB", maxPageBytes>>20)
	}
	result, err := p.parse(text)
	result.closesConnection = reply.Close
	return result, err
}

func (e *endpoint) setPlannedRestart(restarting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.plannedRestart, e.tracker.missedEnd = restarting, false
}

func (e *endpoint) setMissedEnd() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.missedEnd = true
}
