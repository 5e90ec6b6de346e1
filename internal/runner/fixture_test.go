package runner_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report"
	"github.com/cachedrill/cachedrill/scenarios"
)

// baseScenario offers 100 requests, and judges no latency.
const baseScenario = `
duration: 1s
interval: 250ms
timeout: 5s
max_lag: 5s
traffic: {shoppers: {rate: 100, arrivals: uniform}}
`

// A drill is a scenario in a folder of its own, and what came of it.
type drill struct {
	*testing.T
	runner.Options
	dir string
	log bytes.Buffer
	rec *record.Record
}

func newDrill(t *testing.T) *drill { return &drill{T: t, dir: t.TempDir()} }

func (d *drill) try(ctx context.Context, yaml string, sets ...string) error {
	document, err := scenarios.Parse("own.yaml", d.dir, []byte(baseScenario+yaml))
	if err == nil {
		document, err = document.Set(sets...)
	}
	if err != nil {
		return err
	}
	d.Log = &d.log
	if d.Progress == nil {
		d.Progress = func(h record.Header) runner.Sink { return report.NewProgress(&d.log, h, false) }
	}
	r := runner.New(d.Options)
	defer r.Close()
	s, err := r.Prepare(ctx, document, scenarios.Options{})
	if err == nil {
		d.rec, err = r.Run(ctx, s, filepath.Join(d.dir, "out"))
	}
	return err
}

// run expects a verdict, and returns the whole of the first run.
func (d *drill) run(want verdict.Verdict, yaml string, sets ...string) *record.Window {
	d.Helper()
	if err := d.try(d.Context(), yaml, sets...); err != nil {
		d.Fatal(err)
	}
	result := report.New(d.rec)
	result.Table(&d.log, false)
	if result.Verdict != want {
		d.Fatalf("want %s:\n%s", want, &d.log)
	}
	return record.NewWindow(d.rec.Runs[0].Intervals)
}

func (d *drill) said(want string) {
	d.Helper()
	if !strings.Contains(strings.Join(strings.Fields(d.log.String()), " "), want) {
		d.Errorf("no %q in:\n%s", want, &d.log)
	}
}

func (d *drill) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.dir, name)) // empty if it is missing
	return string(text)
}

func (d *drill) write(name, text string) {
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
		d.Fatal(err)
	}
}

// serve starts a service, and returns the start of a target that drives it.
func (d *drill) serve(handler http.HandlerFunc) (url, target string) {
	server := httptest.NewServer(handler)
	d.Cleanup(server.Close)
	return server.URL, fmt.Sprintf("target:\n  url: %s/p/{key}\n", server.URL)
}

func (d *drill) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		d.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// child is a target whose command is TestChildService.
func (d *drill) child(env string) string {
	self, err := os.Executable()
	if err != nil {
		d.Fatal(err)
	}
	return fmt.Sprintf(`target:
  url: http://%[1]s/p/{key}
  ready: http://%[1]s/health
  command: [%[2]q, -test.run=^TestChildService$]
  env: {CHILD_ADDRESS: "%[1]s", GORACE: atexit_sleep_ms=0, %[3]s}
`, d.freeAddress(), self, env)
}

func answerAll(http.ResponseWriter, *http.Request) {}

// TestChildService is a user's service. It works only once it has been asked twice
// whether it is ready, and with LEAK it dies telling all it knows.
func TestChildService(t *testing.T) {
	address := os.Getenv("CHILD_ADDRESS")
	if address == "" {
		t.Skip("other tests run this as a service")
	}
	events, err := os.OpenFile("events", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(events, "start %s;", os.Getenv("SAY"))
	var asked atomic.Int64
	t.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" {
			asked.Add(1)
		} else if os.Getenv("LEAK") != "" {
			token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			fmt.Println("dying:", r.Header.Get("X-Key"), token, os.Getenv("DB_PASSWORD"))
			os.Exit(1)
		}
		if asked.Load() < 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, os.Getenv("SAY"))
	})))
}
