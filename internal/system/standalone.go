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

	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/proctree"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// noServer is the record's word for a Redis or database that the run does not provide.
const noServer = "none"

// headlineFigures are the keys of Environment.Sources, beside those of Prometheus series.
// Each stands for its like: hits for misses, and service_cpu for service_memory.
var headlineFigures = []record.Metric{
	record.LocalHits, record.RedisHits, record.DBDemand, record.DBQueries, record.DBWrites,
	record.RedisErrors, record.RedisCommands, record.ServiceCPU,
}

// standalone is the part that every service at a scenario's target.url has: the commands
// that reset, start and stop it, and the proxies in front of its servers. Only the first
// shard manages these. The others just send load.
type standalone struct {
	base
	target *scenarios.Target

	// The target's settings, with their variables expanded:
	command, stopCommand, resetCommand, env []string
	url, readyURL                           string
	origin                                  url.URL // the scheme and host of url

	ownRedis *servers.Redis // nil unless the run started it

	child     atomic.Pointer[local.Process] // nil if we did not start it, or while it restarts
	stopping  sync.Mutex                    // held while child is being stopped
	stopGuard *deadman.Switch               // runs the stop command if we are killed
	processes *proctree.Tree                // nil if child and its descendants are not measured
}

// capabilities takes the sources of the service's figures, and what to say of any other figure.
func (s *standalone) capabilities(sources map[record.Metric]string, advice func(record.Metric) string) Capabilities {
	unmeasured := reasons{
		record.Stale: "only the reference service, started by the run itself, is checked for stale answers",
	}
	for _, figure := range serverFigures {
		switch {
		case sources[figure] != "":
		case !slices.Contains(processFigures, figure):
			unmeasured[figure] = advice(figure)
		case len(s.target.Command) > 0:
			unmeasured[figure] = launcherReason(s.target.Command[0])
		default:
			unmeasured[figure] = "it is read from the processes that target.command starts, and there is no command"
		}
	}
	return Capabilities{
		Faults: s.serverAbilities(), Unmeasured: unmeasured,
		Shardable: true, ConnectionCap: s.target.Connections,
		FreshStart: len(s.target.Command) > 0 || len(s.target.Reset) > 0,
	}
}

func (s *standalone) isFirstShard() bool { return s.provider.Shard.Index == 0 }

// start brings the service up, behind its proxies, and begins to measure its processes.
func (s *standalone) start(ctx context.Context, run Run, sources map[record.Metric]string) error {
	s.run = run
	if err := s.expandSettings(); err != nil {
		return AsInputError(err)
	}
	env := &s.info.Environment
	env.Service, env.Link = secret.Redact(s.target.URL), drivers.Protocol(s.target.HTTP)
	env.Redis, env.DB = noServer, noServer
	if !s.isFirstShard() {
		return nil
	}
	for figure, source := range sources {
		if slices.Contains(headlineFigures, figure) || s.hasSeries(figure) {
			env.Sources[string(figure)] = source
		}
	}
	if err := s.startProxies(ctx); err != nil {
		return err
	}
	if run.OnProxies != nil {
		run.OnProxies(s.targets)
	}
	s.onClose(s.stopService)
	if err := s.resetService(ctx); err != nil {
		return err
	}
	if err := s.startService(ctx); err != nil {
		return err
	}
	if len(s.command) == 0 {
		return nil
	}
	s.health = append(s.health, s.checkAlive)
	return s.probeProcesses(ctx)
}

// expandSettings replaces each ${NAME} in the target's commands and addresses.
func (s *standalone) expandSettings() error {
	var errs []error
	expand := func(texts ...string) []string {
		expanded, err := secret.ExpandAll(texts...)
		errs = append(errs, err)
		return expanded
	}
	t := s.target
	s.command, s.stopCommand, s.resetCommand = expand(t.Command...), expand(t.Stop...), expand(t.Reset...)
	for name, value := range t.Env {
		s.env = append(s.env, expand(name+"="+value)...)
	}
	urls := expand(t.URL, t.Ready)
	s.url, s.readyURL = urls[0], urls[1]
	u, err := url.Parse(strings.ReplaceAll(s.url, "{key}", "1"))
	if err != nil {
		return errors.New("target.url is not a valid URL")
	}
	s.origin = url.URL{Scheme: u.Scheme, Host: u.Host}
	return errors.Join(errs...)
}

// httpClient trusts the certificates that the load trusts, and follows no redirect.
func (s *standalone) httpClient() (*http.Client, error) {
	config, err := s.target.TLSConfig()
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, err
}

func (s *standalone) hasSeries(m record.Metric) bool { return s.target.Metrics.Series[string(m)] != "" }

func (s *standalone) warn(err error) { s.provider.Warn(s.run.Secrets.HideError(err)) }
