package system

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/drivers"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/record"
)

// Above maxUnpipelinedRate, one request for each system call would take most of a
// small machine, and the run would measure the kernel.
const (
	maxUnpipelinedRate = 20_000
	autoPipeline       = 1024
	// A miss holds up the hits that were written after it. In batches of this size it holds up about
	// sixteen, so one miss in two thousand requests still leaves p99 alone.
	autoPipelineBatch = 32
)

// announcement matches the line that serviceConfig.serve prints once it serves.
var announcement = regexp.MustCompile(`Serving on (http://\S+)/products/`)

// servedReference is the reference service in a child process, driven over HTTP.
type servedReference struct {
	reference
	baseURL string
}

func (s *servedReference) Start(ctx context.Context, run Run) (Info, error) {
	if err := s.prepareBackends(ctx, run); err != nil {
		return Info{}, err
	}
	child, err := s.spawn()
	if err != nil {
		return Info{}, err
	}
	s.onClose(child.Kill)
	alive := func() error { return checkRunning("the service", child, run.Output) }
	s.health = append(s.health, alive)
	for !announcement.MatchString(child.Output()) {
		lifecycle.Sleep(ctx, readyPollPeriod)
		if err := errors.Join(ctx.Err(), alive()); err != nil {
			return Info{}, err
		}
	}
	s.baseURL = announcement.FindStringSubmatch(child.Output())[1]
	s.connectAdmin(s.baseURL)
	s.probes = append(s.probes, probe.Process(child.Pid(), record.ServiceCPU, record.ServiceMemory))
	s.info.ServicePID = child.Pid()
	return s.info, nil
}

// spawn starts this program again, as `cachedrill serve`. The configuration goes in a file
// and not in an argument, since it may hold passwords.
func (s *servedReference) spawn() (*local.Process, error) {
	file := filepath.Join(s.provider.dir.Path, "service.json")
	data, encodeErr := json.Marshal(s.config)
	self, selfErr := os.Executable()
	writeErr := os.WriteFile(file, data, 0o600)
	if err := errors.Join(encodeErr, selfErr, writeErr); err != nil {
		return nil, err
	}
	var env []string
	if s.run.GCPercent > 0 {
		env = []string{fmt.Sprint("GOGC=", s.run.GCPercent)}
	}
	return local.Spawn([]string{self, "serve", "--listen", "127.0.0.1:0", "--" + ConfigFlag, file}, env, "")
}

func (s *servedReference) Driver() loadgen.Driver {
	link := settings.Default[endpoint.HTTP]()
	link.URL, link.Pipeline = s.baseURL+"/products/{key}", max(s.provider.Pipeline, 1)
	link.OnTimeout = endpoint.Wait // as on the direct link, which cannot hang up
	link.MaxBody = max(link.MaxBody, 2*s.variant.Data.ValueSize)
	if s.provider.Pipeline == 0 && s.scenario.PeakRate() > maxUnpipelinedRate {
		link.Pipeline, link.PipelineBatch = autoPipeline, autoPipelineBatch
	}
	// On the direct link an attempt brings its own deadline. Here only a hang-up can say that it was abandoned early.
	if retries := s.variant.Retries; retries != nil && retries.After > 0 && link.Pipeline == 1 {
		link.OnTimeout = endpoint.HangUp
	}
	return drivers.New(link, s.checker.JudgeHTTP)
}
