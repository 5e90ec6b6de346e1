package system

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// noServer is the record's word for a Redis or database that the run does not provide.
const noServer = "none"

// headlineFigures are the keys of Environment.Sources, beside those of Prometheus series.
// Each stands for its like: hits for misses, and service_cpu for service_memory.
var headlineFigures = []record.Metric{
	record.LocalHits, record.RedisHits, record.DBDemand, record.DBQueries, record.DBWrites,
	record.RedisCommands, record.ServiceCPU,
}

// external is the part that every service at a scenario's target.url has: the commands
// that reset, start and stop it, and the proxies in front of its servers. Only the first
// shard manages these. The others just send load.
type external struct {
	base
	target *scenarios.Target

	// The target's settings, with their variables expanded:
	command, stopCommand, resetCommand, env []string
	url, readyURL                           string
	origin                                  url.URL // the scheme and host of url

	child     atomic.Pointer[servers.Process] // nil if we did not start it, or while it restarts
	stopping  sync.Mutex                      // held while child is being stopped
	stopGuard *deadman.Switch                 // runs the stop command if we are killed
	processes *proctree.Tree                  // nil if child and its descendants are not measured
}

// capabilities takes the sources of the service's figures, and what to say of any other figure.
func (e *external) capabilities(sources map[record.Metric]string, advice func(record.Metric) string) Capabilities {
	unmeasured := reasons{
		record.Stale: "only the reference service, started by the run itself, is checked for stale answers",
	}
	for _, figure := range serverFigures {
		switch {
		case sources[figure] != "":
		case !slices.Contains(processFigures, figure):
			unmeasured[figure] = advice(figure)
		case len(e.target.Command) > 0:
			unmeasured[figure] = launcherReason(e.target.Command[0])
		default:
			unmeasured[figure] = "it is read from the processes that target.command starts, and there is no command"
		}
	}
	return Capabilities{
		Faults: e.scenario.Proxies.Abilities(), Unmeasured: unmeasured,
		Shardable: true, ConnectionCap: e.target.Connections,
		FreshStart: len(e.target.Command) > 0 || len(e.target.Reset) > 0,
	}
}

func (e *external) isFirstShard() bool { return e.provider.Shard.Index == 0 }

// start brings the service up, behind its proxies, and begins to measure its processes.
func (e *external) start(ctx context.Context, run Run, sources map[record.Metric]string) error {
	e.run = run
	if err := e.expandSettings(); err != nil {
		return AsInputError(err)
	}
	env := &e.info.Environment
	env.Service, env.Link, env.Redis, env.DB = secret.Redact(e.target.URL), record.HTTPLink, noServer, noServer
	if !e.isFirstShard() {
		return nil
	}
	for figure, source := range sources {
		if slices.Contains(headlineFigures, figure) || e.hasSeries(figure) {
			env.Sources[string(figure)] = source
		}
	}
	if err := e.startProxies(); err != nil {
		return err
	}
	e.onClose(e.stopService)
	if err := e.resetService(ctx); err != nil {
		return err
	}
	if err := e.startService(ctx); err != nil {
		return err
	}
	if len(e.command) == 0 {
		return nil
	}
	e.health = append(e.health, e.checkAlive)
	return e.probeProcesses(ctx)
}

func (e *external) startProxies() error {
	s := e.scenario
	outlivesRun := slices.ContainsFunc(s.Variants, func(v scenarios.Variant) bool { return len(v.Target.Command) == 0 })
	if e.run.First && outlivesRun && s.Proxies != (chaos.Proxies{}) {
		e.warn(errors.New("the proxies stop when each run ends, " +
			"and a service pointed at them then loses its Redis or database"))
	}
	targets, stop, err := s.Proxies.Start()
	if err != nil {
		return err
	}
	e.onClose(stop)
	targets.Seed, targets.Dir = s.Seed, s.Document.Dir
	e.targets = targets
	return nil
}

// expandSettings replaces each ${NAME} in the target's commands and addresses.
func (e *external) expandSettings() error {
	var errs []error
	expand := func(texts ...string) []string {
		expanded, err := secret.ExpandAll(texts...)
		errs = append(errs, err)
		return expanded
	}
	t := e.target
	e.command, e.stopCommand, e.resetCommand = expand(t.Command...), expand(t.Stop...), expand(t.Reset...)
	for name, value := range t.Env {
		e.env = append(e.env, expand(name+"="+value)...)
	}
	urls := expand(t.URL, t.Ready)
	e.url, e.readyURL = urls[0], urls[1]
	u, err := url.Parse(strings.ReplaceAll(e.url, "{key}", "1"))
	if err != nil {
		return errors.New("target.url is not a valid URL")
	}
	e.origin = url.URL{Scheme: u.Scheme, Host: u.Host}
	return errors.Join(errs...)
}

// httpClient trusts the certificates that the load trusts, and follows no redirect.
func (e *external) httpClient() (*http.Client, error) {
	config, err := e.target.TLSConfig()
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, err
}

func (e *external) hasSeries(m record.Metric) bool { return e.target.Metrics.Series[string(m)] != "" }

func (e *external) warn(err error) { e.provider.Warn(e.run.Secrets.HideError(err)) }
