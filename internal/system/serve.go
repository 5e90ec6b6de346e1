package system

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/httpapi"
)

// ConfigFlag is the hidden flag of `cachedrill serve` that names the file for ServeConfig.
const ConfigFlag = "service-config"

// Serve starts servers for a scenario's one variant, and serves the reference
// service on listener until ctx ends. It offers no load and plays no faults. With a name, it is
// one process of the service of that name; see serve_named.go.
func (p *Provider) Serve(
	ctx context.Context, s *scenarios.Scenario, name string, listener net.Listener, out io.Writer,
) error {
	v := s.Variants[0]
	v.Target = nil // the scenario may be the one that drives this service
	s.Variants = []scenarios.Variant{v}
	r := &reference{base: newBase(p, s, v)}
	r.run.Plan = s.Plan(v, 0, record.Shard{})
	r.run.Plan.Settle = 0 // load may come as soon as it serves
	defer r.Close()
	if err := r.checkSize(); err != nil {
		return AsInputError(err)
	}
	if err := p.chooseServers(ctx, s); err != nil {
		return err
	}
	if name != "" {
		if err := p.join(ctx, s, name); err != nil {
			return err
		}
	}
	if err := r.startServers(ctx); err != nil {
		return err
	}
	if err := r.Arm(ctx, time.Now()); err != nil {
		return err
	}
	if p.member != nil {
		if err := p.member.Serving(ctx); err != nil {
			return err
		}
	}
	versions := r.info.Environment.Versions
	fmt.Fprintf(p.Log, "%v products on %s (%s) and %s (%s); mitigations: %v\n",
		v.Data.Products, versions["redis"], p.redisMode, versions["db"], p.dbMode, v.Mitigations.Names())

	serving, stop := context.WithCancel(ctx)
	failure := make(chan error, 1)
	go func() {
		defer stop()
		failure <- r.awaitFailure(serving)
	}()
	err := r.config.serve(serving, listener, out)
	stop()
	return cmp.Or(<-failure, err)
}

// ServeConfig is the child's end of --link http: it serves what its parent describes in file.
func ServeConfig(ctx context.Context, file string, listener net.Listener, out io.Writer) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var config serviceConfig
	if err := json.Unmarshal(data, &config); err != nil {
		return err
	}
	return config.serve(ctx, listener, out)
}

// A serviceConfig is all that the reference service needs. It can be sent to another process as JSON.
type serviceConfig struct {
	Config target.Config
	Redis  endpoint.Redis
	// UserRedis is the direct URL of a user's own Redis, whose memory is to be guarded.
	UserRedis string
}

func (c serviceConfig) newService(ctx context.Context) (_ *target.Service, err error) {
	backends := &c.Config.Backends
	backends.Redis, err = c.Redis.Options()
	if err != nil {
		return nil, err
	}
	// The parent's memory guard cannot be sent as JSON, so a child makes its own, for as long as it lives.
	if c.UserRedis != "" && backends.Budget == nil {
		redis, err := external.DialRedis(ctx, c.UserRedis)
		if err != nil {
			return nil, err
		}
		backends.Budget, err = redis.GuardMemory(ctx, c.Config.Footprint())
		if err != nil {
			return nil, err
		}
	}
	return target.New(ctx, c.Config)
}

func (c serviceConfig) serve(ctx context.Context, listener net.Listener, out io.Writer) error {
	service, err := c.newService(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Serving on http://%v/products/{id}\n", listener.Addr())
	err = httpapi.Serve(ctx, service, listener)
	return errors.Join(err, service.Close())
}
