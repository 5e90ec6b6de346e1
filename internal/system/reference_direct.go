package system

import (
	"context"
	"maps"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/system/probe"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// directReference is the reference service in this process. Requests reach it by a
// function call, which leaves the processors to the service and its servers.
type directReference struct {
	reference
	link   directLink
	driver *loadgen.DirectDriver
}

func (d *directReference) Capabilities() Capabilities {
	const reason = "on the direct link the service has no process of its own; " +
		"use --link http, or harness_cpu and harness_memory"
	can := d.reference.Capabilities()
	can.InProcess = true
	maps.Copy(can.Unmeasured, describeAll(processFigures, reason))
	return can
}

func (d *directReference) Start(ctx context.Context, run Run) (Info, error) {
	if err := d.prepareBackends(ctx, run); err != nil {
		return Info{}, err
	}
	service, err := d.config.newService(ctx)
	if err != nil {
		return Info{}, err
	}
	d.onClose(func() { _ = service.Close() }) // faults may have broken its connections
	d.driver = loadgen.Direct(&d.link)
	d.link.server = target.NewServer(service, func(answered call, p catalog.Product, err error) {
		d.driver.Done(answered.Tag, d.checker.Judge(&answered.Tag, p, err))
	})
	d.onClose(d.link.server.Close)

	d.setAdmin(service)
	d.probes = append(d.probes, probe.Probe{Read: func(context.Context) meter.Stats {
		return serviceStats(service.Counts(), service.QueueLength())
	}})
	return d.info, nil
}

func (d *directReference) Driver() loadgen.Driver { return d.driver }

func (d *directReference) Arm(ctx context.Context, t0 time.Time) error {
	d.link.t0 = t0
	return d.reference.Arm(ctx, t0)
}

type call = target.Call[loadgen.Request]

// directLink puts the generator's requests in the service's queue.
type directLink struct {
	server *target.Server[loadgen.Request]
	t0     time.Time
	calls  []call // reused, since calls of Send never overlap
}

func (d *directLink) Send(batch []loadgen.Request) {
	d.calls = d.calls[:0]
	for i := range batch {
		r := &batch[i]
		d.calls = append(d.calls, call{ID: catalog.ID(r.ID), Write: r.Write, Deadline: d.t0.Add(r.Deadline), Tag: *r})
	}
	d.server.Submit(d.calls)
}
