package runner

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// stageOwn prepares a user's service. Shards after the first only send load.
func (s *session) stageOwn(ctx context.Context, st *stage, v scenarios.Variant) error {
	own := &ownService{
		Target: v.Target, dir: s.scenario.Document.Dir,
		output: st.output, warn: func(err error) { s.warn(st.secrets.HideError(err)) },
	}
	if err := own.expand(); err != nil {
		return AsInputError(err)
	}
	if v.Target.Reference {
		own.driveServed(st, v, servedChecker(st, s.scenario, v, s.Shard, own.base.String()))
	} else {
		st.driveHTTP(v.Target.HTTP, nil)
	}
	if s.Shard.Index > 0 {
		return nil
	}
	unmanaged := slices.ContainsFunc(s.scenario.Variants, func(v scenarios.Variant) bool { return len(v.Target.Command) == 0 })
	if s.runs == 0 && unmanaged && s.scenario.Proxies != (chaos.Proxies{}) {
		s.say("warning: the proxies stop when each run ends, and a service pointed at them then loses its Redis or database")
	}
	return s.manage(ctx, st, own)
}

func (s *session) manage(ctx context.Context, st *stage, own *ownService) error {
	rig, stop, err := s.scenario.Proxies.Start()
	if err != nil {
		return err
	}
	st.onClose(stop)
	st.rig, rig.Seed, rig.Dir, rig.Service = rig, s.scenario.Seed, own.dir, own
	st.onClose(own.stop)
	if err := own.reset(ctx); err != nil {
		return err
	}
	if err := own.start(ctx); err != nil {
		return err
	}
	if len(own.Command) > 0 {
		st.health = append(st.health, own.alive)
	}
	if own.Reference {
		st.administer(own.base.String())
	}
	return own.watch(ctx, st, s.scenario)
}

// driveServed checks the answers of a `cachedrill serve`.
func (o *ownService) driveServed(st *stage, v scenarios.Variant, c *checker) {
	var wrong atomic.Bool
	st.driveHTTP(o.HTTP, func(r loadgen.Request, status int, body []byte) loadgen.Result {
		result := c.judgeHTTP(r, status, body)
		if result.Outcome == loadgen.Wrong {
			wrong.Store(true)
		}
		return result
	})
	// Asked only when there is something to explain, since it adds to the service's counts.
	st.finalChecks = append(st.finalChecks, func() error {
		if last := int64(v.Data.Products); wrong.Load() && o.answersWrongly(c, last) {
			return fmt.Errorf("the service's product %d is not the scenario's, so its answers cannot be checked; give cachedrill serve the same data and --scale", last)
		}
		return nil
	})
}

func (o *ownService) answersWrongly(c *checker, id int64) bool {
	client, err := o.client()
	if err != nil {
		return false
	}
	defer client.CloseIdleConnections()
	client.Timeout = 5 * time.Second
	reply, err := client.Get(strings.ReplaceAll(o.url, "{key}", strconv.FormatInt(id, 10)))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, int64(o.MaxBody)))
	return err == nil && c.judgeHTTP(loadgen.Request{ID: id}, reply.StatusCode, body).Outcome == loadgen.Wrong
}
