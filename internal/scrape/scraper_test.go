package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A stubService answers each host's scrapes with the page that it was last given.
type stubService struct {
	mu    sync.Mutex
	pages map[string]string
}

const down = "down"

func (s *stubService) set(pages string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, second, _ := strings.Cut(strings.ReplaceAll(pages, ";", "\n"), "|")
	s.pages = map[string]string{"first": first, "second": second}
}

func (s *stubService) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	page := s.pages[r.URL.Host]
	if page == down {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(page))}, nil
}

// The clock of a synctest bubble begins at 946684800.
const (
	old   = ";process_start_time_seconds 900000000.25"
	older = ";process_start_time_seconds 800000000.75"
	young = ";process_start_time_seconds 946684800.5"
)

func TestGrowthIsExactOrALowerBound(t *testing.T) {
	// Each step is a page, or one for each of two endpoints. "restart" and "ready"
	// enclose a restart of our own. The result is the growth so far after each page
	// but the first: "?" if unknown, and with "+" if some may have been lost.
	for name, c := range map[string]struct {
		steps []string
		want  string
	}{
		"steady":             {[]string{"q 100", "q 110", "q 130"}, "10 30"},
		"fractions":          {[]string{"q 0.5", "q 0.9", "q 1.3", "q 1.7", "q 2.5"}, "0 0 1 2"},
		"appears late":       {[]string{"up 1", "up 1", `q{a="1"} 250`, `q{a="1"} 250;q{a="2"} 5`}, "0 250 255"},
		"a missed reading":   {[]string{"q 1" + old, down, "q 41" + old}, "? 40"},
		"a flawed reading":   {[]string{"q 1", "q NaN", "q 41"}, "? 40"},
		"an error page":      {[]string{"q 1", "<html>", "q 41"}, "? 40"},
		"a blank page":       {[]string{"q 900", "", "q 910"}, "? 10+"},
		"a wavering start":   {[]string{"q 1" + old, "q 5;process_start_time_seconds 900000001.25"}, "4"},
		"one series resets":  {[]string{`q{a="1"} 50;q{a="2"} 50`, `q{a="1"} 150;q{a="2"} 20`}, "120+"},
		"one series goes":    {[]string{`q{a="1"} 50;q{a="2"} 50`, `q{a="1"} 150`, `q{a="1"} 160`}, "100+ 110"},
		"restarted":          {[]string{"q 900", down, "q 30", "q 40"}, "? 30+ 40"},
		"restarted, outgrew": {[]string{"q 5" + old, "q 200" + young}, "200+"},
		"restarted or moved": {[]string{"q 5", down, "q 200000", "q 200001"}, "? 0+ 1"},
		"moved, higher":      {[]string{"q 5" + old, "q 200000" + older, "q 200001" + older}, "0+ 1"},
		"moved, lower":       {[]string{"q 900000", "q 200000", "q 200001"}, "0+ 1"},
		"two endpoints":      {[]string{"q 10|q 500", "q 20|q 505", "q 30|" + down, "q 900|q 7"}, "15 ? 902+"},
		"we restart it":      {[]string{"q 100", "q 120", "restart", down, "q 0", "ready", "q 200"}, "20 ? 20 220"},
		"we restart, lazy":   {[]string{"q 100", "restart", "up 1", "ready", "q 200"}, "0 200"},
		"we restart, kept":   {[]string{"q 100", "restart", down, "q 105", "ready"}, "? 5+"},
		"we restart another": {[]string{"q 100", "restart", "q 105", "ready", "q 110"}, "5 10"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := follow(t, c.steps); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}

func follow(t *testing.T, steps []string) string {
	service, urls := &stubService{}, []string{"http://first"}
	if strings.Contains(steps[0], "|") {
		urls = append(urls, "http://second")
	}
	service.set(steps[0])
	s, err := Start(t.Context(), &http.Client{Transport: service}, urls, selecting(t, "q"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()

	var results []string
	var ready func()
	lastBreaks := 0
	for _, step := range steps[1:] {
		switch step {
		case "restart":
			ready = s.WatchRestart(func(string) bool { return false })
			continue
		case "ready":
			ready()
			continue
		}
		service.set(step)
		counts, breaks := s.Read(t.Context())
		growth, known := counts[metric]
		switch {
		case !known:
			results = append(results, "?")
			continue
		case breaks[metric] != lastBreaks:
			results = append(results, fmt.Sprint(growth, "+"))
		default:
			results = append(results, fmt.Sprint(growth))
		}
		lastBreaks = breaks[metric]
	}
	if err := s.BalancerError(); err != nil {
		t.Errorf("%v: %v", steps, err)
	}
	return strings.Join(results, " ")
}

func TestWhatWasCountedJustBeforeOurRestartIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &stubService{}
		service.set("q 100")
		s, err := Start(t.Context(), &http.Client{Transport: service}, []string{"http://first"}, selecting(t, "q"))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		service.set("q 110")
		ready := s.WatchRestart(func(string) bool { return false })
		for _, page := range []string{"q 115", down, "q 1", "q 200"} {
			service.set(page)
			time.Sleep(2 * restartPoll)
		}
		ready()
		counts, breaks := s.Read(t.Context())
		if counts[metric] != 215 || breaks[metric] != 0 {
			t.Errorf("got %v with breaks %v, want exactly 215", counts, breaks)
		}
	})
}

func TestServingOnWithoutMetricsLeavesALowerBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &stubService{}
		service.set("q 100")
		s, err := Start(t.Context(), &http.Client{Transport: service}, []string{"http://first"}, selecting(t, "q"))
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		ready := s.WatchRestart(func(string) bool { return true })
		for _, page := range []string{"q 115", down, "q 20"} {
			service.set(page)
			time.Sleep(10 * restartPoll)
		}
		ready()
		counts, breaks := s.Read(t.Context())
		if counts[metric] != 35 || breaks[metric] != 1 {
			t.Errorf("got %v with breaks %v, want at least 35", counts, breaks)
		}
	})
}

type connectionKey struct{}

func TestABalancerIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		pages         []string
		perConnection bool
	}{
		"one instance":            {[]string{"q 7" + old}, true},
		"by request":              {[]string{"q 7", "q 8"}, false},
		"by connection":           {[]string{"q 7", "q 8"}, true},
		"equal counts":            {[]string{"q 0" + old, "q 0" + older}, true},
		"counted on one of three": {[]string{"up 1", "up 1", "q 3"}, true},
	} {
		var requests, connections atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			turn := requests.Add(1)
			if c.perConnection {
				turn = r.Context().Value(connectionKey{}).(int64)
			}
			fmt.Fprintln(w, strings.ReplaceAll(c.pages[int(turn)%len(c.pages)], ";", "\n"))
		}))
		server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, connections.Add(1))
		}
		server.Start()
		s, err := Start(t.Context(), server.Client(), []string{server.URL}, selecting(t, "q"))
		if err != nil {
			t.Fatal(err)
		}
		if err := s.BalancerError(); (err != nil) != (len(c.pages) > 1) {
			t.Errorf("%s: got %v", name, err)
		}
		s.Close()
		server.Close()
	}
}

type roundTripper func(*http.Request) string

func (page roundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(page(r)))}, nil
}

// Strict turns leave the instances level before and after the load, and never more than one apart.
func TestABalancerIsNoticedThoughItsInstancesAreLevel(t *testing.T) {
	for _, instances := range []int64{1, 2, 3} {
		synctest.Test(t, func(t *testing.T) {
			const duration, between = 3 * time.Second, 5 * time.Millisecond
			began := time.Now()
			var scrapes atomic.Int64
			balancer := roundTripper(func(*http.Request) string {
				requests := int64(min(time.Since(began), duration) / between)
				return fmt.Sprint("q ", (requests+scrapes.Add(1)%instances)/instances)
			})
			s, err := Start(t.Context(), &http.Client{Transport: balancer}, []string{"http://balancer"}, selecting(t, "q"))
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			for range 3 {
				time.Sleep(time.Second)
				s.Read(t.Context())
			}
			s.CrossCheck(t.Context())
			if err := s.BalancerError(); (err != nil) != (instances > 1) {
				t.Errorf("%d instances: got %v", instances, err)
			}
		})
	}
}

func TestAResetInACrossCheckIsNoBalancer(t *testing.T) {
	var scrapes atomic.Int64
	service := roundTripper(func(*http.Request) string {
		if n := scrapes.Add(1); n > 4 {
			return fmt.Sprint("q ", n)
		}
		return "q 900"
	})
	s, err := Start(t.Context(), &http.Client{Transport: service}, []string{"http://one"}, selecting(t, "q"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := s.BalancerError(); err != nil {
		t.Error(err)
	}
}

// With no start time on the page, a lost connection is all that shows a quick restart.
func TestADroppedConnectionBreaksTheCount(t *testing.T) {
	var total atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "q", total.Load())
	}))
	defer server.Close()
	e := newEndpoint(server.URL, server.Client(), selecting(t, "q"))
	defer e.client.CloseIdleConnections()
	var breaks []int
	for i := range 3 {
		if i == 2 {
			e.client.CloseIdleConnections()
			e.keepAliveUntil = e.keepAliveUntil.Add(time.Hour) // however slow the machine is
		}
		total.Add(10)
		if err := e.scrape(t.Context()); err != nil {
			t.Fatal(err)
		}
		breaks = append(breaks, e.tracker.metrics[metric].breaks)
	}
	if !slices.Equal(breaks, []int{0, 0, 1}) {
		t.Errorf("got breaks %v", breaks)
	}
}

func TestErrorsLeaveOutTheAddress(t *testing.T) {
	service := &stubService{}
	service.set("q 1|" + down)
	urls := []string{"http://first", "http://me:hush@second/hush?key=hush"}
	_, err := Start(t.Context(), &http.Client{Transport: service}, urls, selecting(t, "q"))
	if !errors.Is(err, syscall.ECONNREFUSED) || strings.Contains(err.Error(), "hush") ||
		!strings.Contains(err.Error(), "URL 2 of 2") {
		t.Errorf("got %v", err)
	}
}
