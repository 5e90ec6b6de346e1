package runner_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/internal/runner"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
)

// An openService is a session, and what a test needs to play its service and its client.
type openService struct {
	*system.Session
	generator *loadgen.Generator
	cache     *redis.Client // through the proxy
}

// open starts a session on a target. Without an upstream it gets an embedded Redis of its own.
func (d *drill) open(target, upstream string) (openService, error) {
	listen := d.freeAddress()
	yaml := fmt.Sprintf("%s%sproxies: {redis: {listen: %q, upstream: %q}}", baseScenario, target, listen, upstream)
	if upstream == "" {
		d.Redis = spec.Embedded
	}
	d.Log = &d.log
	r := runner.New(d.Options)
	d.Cleanup(func() { r.Close() })
	document := testenv.Must(scenarios.Parse("own.yaml", d.dir, []byte(yaml)))
	s := testenv.Must(r.Prepare(d.Context(), document, scenarios.Options{}))
	plan := s.Plan(s.Variants[0], 0, record.Shard{})
	generator := testenv.Must(loadgen.New(plan))
	session, err := r.Open(d.Context(), s, system.Run{Plan: plan, Generator: generator})
	if err != nil {
		return openService{}, err
	}
	d.Cleanup(session.Close)
	cache := redis.NewClient(&redis.Options{Addr: listen, MaxRetries: -1, DialerRetries: 1})
	d.Cleanup(func() { cache.Close() })
	return openService{session, generator, cache}, nil
}

func (s openService) read(ctx context.Context, key string) loadgen.Exchange {
	return testenv.Must(s.generator.Play(ctx, time.Now(), s.Driver(), []loadgen.Step{{Key: key}}, time.Minute))[0]
}

func TestASessionCarriesRequestsAndDoubtsAnUnusedProxy(t *testing.T) {
	d := newDrill(t)
	_, target := d.serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/p/7" {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	s := testenv.Must(d.open(target, ""))
	found, absent := s.read(t.Context(), "7"), s.read(t.Context(), "8")
	if found.Outcome != loadgen.OK || absent.Outcome != loadgen.NotFound {
		t.Errorf("got %+v and %+v", found, absent)
	}
	if s.Err() != nil || s.CanRestart() || !s.MayExpire() || s.Info.Environment.Cores == 0 {
		t.Errorf("error %v, can restart %t, may expire %t, in %+v", s.Err(), s.CanRestart(), s.MayExpire(), s.Info)
	}

	if s.RedisDoubt() == "" {
		t.Error("with no lookup, there is no doubt")
	}
	for i := range 20 {
		s.cache.Get(t.Context(), fmt.Sprint("product:", i))
	}
	if doubt := s.RedisDoubt(); doubt != "" {
		t.Errorf("after lookups, the doubt is %q", doubt)
	}

	down := chaos.Step{For: time.Millisecond, Kinds: chaos.Kinds{RedisDown: &chaos.Down{}}}
	// A fault counts only if the service uses Redis during it or just afterwards.
	faulting, stop := context.WithCancel(t.Context())
	var service sync.WaitGroup
	service.Go(func() {
		for i := 0; lifecycle.Sleep(faulting, time.Millisecond); i++ {
			s.cache.Get(faulting, fmt.Sprint("product:", i))
		}
	})
	played := s.PlayFault(t.Context(), time.Now(), down)
	stop()
	service.Wait()
	if cut := s.Targets().Redis[0].Proxy.TimeCut(); played.Kind != "redis_down" || played.Until < down.For || cut == 0 {
		t.Errorf("the fault is %+v, and Redis was cut off for %s", played, cut)
	}
}

func TestASessionExpiresAUsersKeysOnlyWithLeave(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		d, server := newDrill(t), miniredis.RunT(t)
		d.AllowExpire = allowed
		_, target := d.serve(answerAll)
		s := testenv.Must(d.open(target, server.Addr()))
		for _, database := range []int{0, 2} {
			testenv.NoError(t, server.DB(database).Set("product:1", "text"))
		}

		err := s.Expire(t.Context(), []keystats.Key{{Database: 2, Name: "product:1"}})
		server.FastForward(time.Second)
		isGone := !server.DB(2).Exists("product:1")
		if s.MayExpire() != allowed || (err == nil) != allowed || isGone != allowed {
			t.Errorf("allowed %t: may expire %t, error %v, gone %t", allowed, s.MayExpire(), err, isGone)
		}
		if !server.DB(0).Exists("product:1") {
			t.Error("the key of that name in another database is gone")
		}
	}
}

func TestASessionReadsEachKeysTTLInItsOwnDatabase(t *testing.T) {
	d, server := newDrill(t), miniredis.RunT(t)
	_, target := d.serve(answerAll)
	s := testenv.Must(d.open(target, server.Addr()))
	want := map[keystats.Key]time.Duration{
		{Name: "a"}: 1500 * time.Millisecond, {Name: "lasting"}: 0, {Database: 2, Name: "a"}: time.Hour,
	}
	keys := []keystats.Key{{Name: "gone"}, {Database: 2, Name: "lasting"}}
	for key, ttl := range want {
		keys = append(keys, key)
		testenv.NoError(t, server.DB(key.Database).Set(key.Name, "text"))
		if ttl > 0 {
			server.DB(key.Database).SetTTL(key.Name, ttl)
		}
	}
	if got, err := s.TimesToLive(t.Context(), keys); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}

	server.SetError("NOPERM no permission")
	if got, err := s.TimesToLive(t.Context(), keys); err == nil {
		t.Errorf("a Redis that refuses gave %v", got)
	}
}

func TestASessionReportsAServiceThatDiedAndRestartsIt(t *testing.T) {
	const password = "hunter2hunter2"
	d := newDrill(t)
	s := testenv.Must(d.open(d.child("LEAK: yes, DB_PASSWORD: "+password), ""))
	testenv.NoError(t, s.Err())

	s.read(t.Context(), "1")
	testenv.NoError(t, lifecycle.Retry(t.Context(), time.Minute, func(context.Context) error {
		if s.Err() == nil {
			return errors.New("the service's death was not noticed")
		}
		return nil
	}))
	if died := s.Err().Error(); !strings.Contains(died, "dying") || strings.Contains(died, password) {
		t.Errorf("got %q, want its last words without the password", died)
	}

	testenv.NoError(t, s.Restart(t.Context()))
	if starts := strings.Count(d.file("events"), "start"); !s.CanRestart() || s.Err() != nil || starts != 2 {
		t.Errorf("can restart %t, error %v, %d starts", s.CanRestart(), s.Err(), starts)
	}
}

func TestOpenFailsIfRedisCannotBeReached(t *testing.T) {
	const password = "hunter2hunter2"
	d := newDrill(t)
	_, target := d.serve(answerAll)
	_, err := d.open(target, "redis://:"+password+"@"+d.freeAddress())
	if err == nil || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want an error without the password", err)
	}
}
