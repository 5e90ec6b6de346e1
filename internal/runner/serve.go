package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

// Above unpipelinedRate, one request for each system call would take most of a
// small machine, and the run would measure the kernel.
const (
	unpipelinedRate = 20_000
	linkPipeline    = 1024
)

var announcement = regexp.MustCompile(`Serving on (http://\S+)/products/`)

// Serve starts servers for a scenario's one variant, and serves the reference
// service on listener until ctx ends. It offers no load and plays no faults.
func (l *Runner) Serve(ctx context.Context, s *scenarios.Scenario, listener net.Listener, out io.Writer) error {
	v := s.Variants[0]
	v.Target = nil // the scenario may be the one that drives this service
	s.Variants = []scenarios.Variant{v}
	if err := refuseSize(s); err != nil {
		return AsInputError(err)
	}
	if err := l.chooseServers(ctx, s); err != nil {
		return err
	}
	st := &stage{versions: map[string]string{}}
	defer st.close()
	h, err := l.stageServers(ctx, st, s, v, s.Plan(v, 0, record.Shard{}))
	if err == nil && st.arm != nil {
		err = st.arm(ctx, time.Now())
	}
	if err != nil {
		return err
	}
	l.say(fmt.Sprintf("%v products on %s (%s) and %s (%s); mitigations: %v",
		v.Data.Products, st.versions["redis"], l.redisMode, st.versions["db"], l.dbMode, v.Mitigations.Names()))

	serving, stop := context.WithCancel(ctx)
	disturbance := make(chan error, 1)
	go func() {
		defer stop()
		disturbance <- st.awaitDisturbance(serving)
	}()
	err = h.serve(serving, listener, out)
	stop()
	return cmp.Or(<-disturbance, err)
}

// ServeHandoff is the other end of --link http: it serves what a run describes in file.
func ServeHandoff(ctx context.Context, file string, listener net.Listener, out io.Writer) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var h handoff
	if err := json.Unmarshal(data, &h); err != nil {
		return err
	}
	return h.serve(ctx, listener, out)
}

func (h handoff) serve(ctx context.Context, listener net.Listener, out io.Writer) error {
	service, err := h.start(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Serving on http://%v/products/{id}\n", listener.Addr())
	return errors.Join(target.Serve(ctx, service, listener), service.Close())
}

// stageServed runs the reference service as a child, and drives it over HTTP.
func (s *session) stageServed(ctx context.Context, st *stage, h handoff, c *checker) error {
	file := filepath.Join(s.Runner.dir.Path, "handoff.json") // not an argument, since it may hold passwords
	data, err := json.Marshal(h)
	self, unknown := os.Executable()
	if err := errors.Join(err, unknown, os.WriteFile(file, data, 0o600)); err != nil {
		return err
	}
	child, err := servers.Spawn([]string{self, "serve", "--listen", "127.0.0.1:0", "--handoff", file}, nil, "")
	if err != nil {
		return err
	}
	st.onClose(child.Kill)
	alive := func() error { return exited("the service", child, st.output) }
	st.health = append(st.health, alive)
	for !announcement.MatchString(child.Output()) {
		if sleep(ctx, 10*time.Millisecond); ctx.Err() != nil || alive() != nil {
			return errors.Join(ctx.Err(), alive())
		}
	}
	base := announcement.FindStringSubmatch(child.Output())[1]
	st.administer(base)
	st.probes = append(st.probes, processProbe(child.Pid, record.ServiceCPU, record.ServiceMemory))

	link := settings.Default[loadgen.HTTP]()
	link.URL, link.Pipeline = base+"/products/{key}", max(s.Pipeline, 1)
	link.OnTimeout = loadgen.Wait // as on the direct link, which cannot hang up
	link.MaxBody = max(link.MaxBody, 2*h.Config.Data.ValueSize)
	if s.Pipeline == 0 && s.scenario.PeakRate() > unpipelinedRate {
		link.Pipeline = linkPipeline
	}
	st.driveHTTP(link, c.judgeHTTP)
	return nil
}

// administer gives the stage the counters and faults of a served reference service.
func (st *stage) administer(base string) {
	client := target.NewClient(base)
	st.onClose(client.Close)
	st.rig.Service = referenceHandle{client}
	st.follow("The service", probe{read: func(ctx context.Context) servers.Stats {
		stats, err := client.Stats(ctx)
		if err != nil {
			return servers.Stats{}
		}
		return serviceStats(stats.Counts, stats.QueueLength)
	}})
}

// exited reports a child that is no longer running.
func exited(name string, child *servers.Process, output secret.OutputFilter) error {
	select {
	case <-child.Exited():
		said := output.LastLines(child.Tail(), shownLines)
		return fmt.Errorf("%s ended by itself (%v); its last output: %q", name, child.Err(), said) //nolint:errorlint // it may be nil
	default:
		return nil
	}
}
