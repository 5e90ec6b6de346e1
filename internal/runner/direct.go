package runner

import (
	"context"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
)

type call = target.Call[loadgen.Request]

// directLink hands requests to the reference service in this process.
type directLink struct {
	server *target.Server[loadgen.Request]
	t0     time.Time
	calls  []call // reused: Sends never overlap
}

func (d *directLink) Send(batch []loadgen.Request) {
	d.calls = d.calls[:0]
	for i := range batch {
		r := &batch[i]
		d.calls = append(d.calls, call{ID: target.ID(r.ID), Write: r.Write, Deadline: d.t0.Add(r.Deadline), Tag: *r})
	}
	d.server.Submit(d.calls)
}

func stageDirect(ctx context.Context, st *stage, h handoff, c *checker) error {
	service, err := h.start(ctx)
	if err != nil {
		return err
	}
	st.onClose(func() { _ = service.Close() }) // its connections may be broken by design
	server := target.NewServer(service, func(answered call, p target.Product, err error) {
		st.generator.Done(answered.Tag, c.judge(&answered.Tag, p, err))
	})
	st.onClose(server.Close)

	st.rig.Service = referenceHandle{service}
	st.probes = append(st.probes, probe{read: func(context.Context) servers.Stats {
		return serviceStats(service.Counts(), service.QueueLength())
	}})
	st.drive = func(ctx context.Context, t0 time.Time, closed func(record.Interval)) error {
		return st.generator.Run(ctx, t0, loadgen.Direct(&directLink{server: server, t0: t0}), closed)
	}
	return nil
}
