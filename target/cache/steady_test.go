package cache

import (
	"math"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/internal/counter"
)

func TestSteadyKeysExpireAtAnEvenRate(t *testing.T) {
	// Half of 200,000 keys are held, for 100 s to 200 s. So 100,000 / 150 s expire in each second until the 100th.
	c := configOf(t, `{data: {products: 200k}, cache: {ttl: 100s}, mitigations: {ttl_jitter: {spread: 100%}}}`)
	c.Steady = SteadyState{{First: 1, Last: 200_000, Stored: 0.5, Redis: Occupancy{Held: 0.5, Expired: 0.5}}}
	for within, want := range map[int]float64{10: 6667, 100: 66_667, 150: 91_667, 200: 100_000} {
		if got := float64(c.CountDue(time.Duration(within) * time.Second)); math.Abs(got/want-1) > 0.04 {
			t.Errorf("%v keys are due within %d s, want %v", got, within, want)
		}
	}
}

func TestLoadSteadyStoresEachFormAndRedatesWhatIsDue(t *testing.T) {
	c := configOf(t, `mitigations: {logical_expiry: true, null_cache: true}`)
	server := miniredis.RunT(t)
	c.Redis = &redis.UniversalOptions{Addrs: []string{server.Addr()}}
	c.Steady = SteadyState{
		{First: 1, Last: 50, Stored: 1, Redis: Occupancy{Held: 1}},
		{First: 51, Last: 51, Stored: 1, Redis: Occupancy{Expired: 1}},
		{First: 52, Last: 100, Redis: Occupancy{Expired: 1}},
		{Only: []catalog.ID{absent}, Stored: 1, Redis: Occupancy{Held: 1}},
	}
	key := func(id catalog.ID) string {
		return newStore(redisClient{}, c.Config, c.Mitigations).key("product", id, "")
	}
	stored := func(id catalog.ID) entry {
		value, _ := server.Get(key(id))
		e, err := unmarshalEntry([]byte(value))
		must(t, err)
		return e
	}
	loaded := time.Now().Truncate(time.Second)
	must(t, LoadSteady(t.Context(), c.Config, loaded, 0, 0))
	if len(server.Keys()) != 52 || !stored(51).expired() || server.TTL(key(51)) != 0 {
		t.Errorf("%d keys; the expired one is %+v", len(server.Keys()), stored(51).expires)
	}
	if stored(absent).form != formNull || server.TTL(key(absent)) == 0 {
		t.Errorf("the marker is %+v", stored(absent))
	}

	// The run starts ten minutes late and lasts twenty. What was due by its end must move by just that delay.
	const delay, end = 10 * time.Minute, 30 * time.Minute
	want := map[catalog.ID]time.Time{}
	for id := catalog.ID(1); id <= 50; id++ {
		want[id] = stored(id).expires
		if want[id].Before(loaded.Add(end)) {
			want[id] = want[id].Add(delay)
		}
	}
	must(t, LoadSteady(t.Context(), c.Config, loaded.Add(delay), end, 0))
	for id, expires := range want {
		if got := stored(id).expires; !got.Equal(expires) {
			t.Errorf("product %d expires at %v, want %v", id, got, expires)
		}
	}
}

func TestASteadyStartFillsLocalCachesWithAgedEntries(t *testing.T) {
	c := configOf(t, `{data: {products: 1000}, service: {instances: 2},
		mitigations: {local_cache: {ttl: 20h, refresh: 10h}, warmup: true}}`)
	c.Steady = SteadyState{{
		First: 501, Last: 1000, Stored: 1, Redis: Occupancy{Held: 1}, Local: Occupancy{Held: 1}, Kept: 1, Reads: 1,
	}}
	c.TTL = 8760 * time.Hour
	r := startFixture(t, c)
	const wait = 100 * time.Hour
	must(t, r.BeginLoad(t.Context(), time.Now().Add(wait)))
	for i, in := range r.running() {
		var dueInFirstHalf int
		for id := catalog.ID(501); id <= 1000; id++ {
			r.want(i, id, 1)
			if time.Duration(in.path.Load().local.peek(id).refreshAt.Load()) < wait+5*time.Hour {
				dueInFirstHalf++
			}
		}
		if dueInFirstHalf < 200 || dueInFirstHalf > 300 {
			t.Errorf("instance %d refreshes %d of 500 entries in the first half of the period", i, dueInFirstHalf)
		}
		if in.path.Load().local.has(1) {
			t.Error("the warm-up ran, though the service started long ago")
		}
	}
	r.wantCounts(counts{record.LocalHits: 1000, record.LocalMisses: 0})

	must(t, r.Restart(t.Context(), 0))
	eventually(t, "the restart's warm-up ends", r.locallyWarm(10))
}

// Another process of the service may take writes while the first is still starting.
func TestASteadyStartDoesNotBringBackWhatAPeerHasWritten(t *testing.T) {
	c := configOf(t, `mitigations: {local_cache: {ttl: 24h, refresh: 0s}}`)
	c.OtherProcesses = true
	peer := startFixture(t, c)
	peer.mustWrite(0, 1)
	peer.Close()

	config := peer.config
	config.Steady = SteadyState{{
		First: 1, Last: 100, Stored: 1, Redis: Occupancy{Held: 1}, Local: Occupancy{Held: 1}, Kept: 1, Reads: 1,
	}}
	group, err := NewGroup(t.Context(), config, peer.database, new(counter.Set))
	must(t, err)
	t.Cleanup(group.Close)
	first := &fixture{Group: group, t: t}
	first.want(0, 1, 2)
}
