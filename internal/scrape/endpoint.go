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
	maxPage = 32 << 20
	// shortestKeepAlive is under the time for which common servers keep an idle connection.
	shortestKeepAlive = 1500 * time.Millisecond
	// accept prefers the plainer format, and leaves out protobuf.
	accept = "text/plain;version=0.0.4, application/openmetrics-text;version=1.0.0;q=0.5, */*;q=0.1"
)

// An endpoint is one URL, which should be one process.
type endpoint struct {
	url       string
	client    *http.Client
	selectors map[record.Metric]Selector

	// turn is held across a scrape, so that pages reach the tracker in order.
	turn   chan struct{}
	parser parser
	// keptUntil is how long the last scrape's connection is expected to stay open.
	keptUntil time.Time

	mu      sync.Mutex
	tracker tracker

	balanced atomic.Bool // a cross-check has found several processes
}

func newEndpoint(address string, client *http.Client, selectors map[record.Metric]Selector) *endpoint {
	e := &endpoint{url: address, client: ownConnections(client, true), selectors: selectors, turn: make(chan struct{}, 1)}
	e.parser = parser{selectors: selectors, known: map[string]Selector{}}
	e.tracker.metrics = map[record.Metric]*progress{}
	for metric := range selectors {
		e.tracker.metrics[metric] = &progress{}
	}
	return e
}

// ownConnections copies a client, so that it shares no connection with another.
func ownConnections(client *http.Client, keepAlive bool) *http.Client {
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
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	asked := time.Now()
	var reused atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }}
	page, err := e.fetch(httptrace.WithClientTrace(ctx, trace), e.client, &e.parser)
	dropped := !reused.Load() && asked.Before(e.keptUntil)
	e.keptUntil = time.Time{}
	if err == nil && reused.Load() && !page.lastOnConnection {
		e.keptUntil = asked.Add(shortestKeepAlive)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.refused = e.tracker.refused || errors.Is(err, syscall.ECONNREFUSED)
	e.tracker.dropped = e.tracker.dropped || dropped
	if err == nil {
		e.tracker.add(page, asked)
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
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxPage+1))
	switch {
	case err != nil:
		return page{}, err
	case len(text) > maxPage:
		return page{}, fmt.Errorf("its page is over %d MiB", maxPage>>20)
	}
	result, err := p.parse(text)
	result.lastOnConnection = reply.Close
	return result, err
}

func (e *endpoint) setOurRestart(restarting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.ourRestart, e.tracker.missedEnd = restarting, false
}

func (e *endpoint) missEnd() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tracker.missedEnd = true
}
