package target_test

import (
	"bufio"
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/httpapi"
)

const protected = `{bloom: true, local_cache: true, singleflight: true, ttl_jitter: true,
	db_limit: true, breaker: true, fallback: true}`

func startProxy(t testing.TB, upstream string) *toxiproxy.Proxy {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "redis", "127.0.0.1:0", upstream)
	must(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return proxy
}

// benchFixture is the incident's service on real servers, Redis behind toxiproxy.
func benchFixture(b *testing.B, mitigations string) *fixture {
	c := configOf(b, `{data: {products: 100k}, database: {query_time: 10ms},
		service: {redis: {timeout: 200ms}}, mitigations: `+mitigations+`}`)
	c.Timeout, c.Queue = time.Second, 1<<20
	c.Backends = target.Backends{
		Redis:  &redis.UniversalOptions{Addrs: []string{startProxy(b, startRedis(b, freePort(b), `save ""`).addr).Listen}},
		Driver: "mysql", DSN: startMariaDB(b),
	}
	return startFixture(b, c)
}

// drawIDs draws IDs at Zipf 1.2, with a share of absent ones among them.
func drawIDs(absentShare float64) []catalog.ID {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.2, 1, 100_000-1)
	ids := make([]catalog.ID, 1<<21)
	for i := range ids {
		ids[i] = catalog.ID(zipf.Uint64() + 1)
		if random.Float64() < absentShare {
			ids[i] = absent + catalog.ID(random.Int64N(1<<38))
		}
	}
	return ids
}

// A pacer sends b.N requests at a fixed rate, whatever the service does.
type pacer struct {
	b     *testing.B
	start time.Time
	rate  float64
	took  []time.Duration
	left  sync.WaitGroup
}

func newPacer(b *testing.B, rate float64) *pacer {
	p := &pacer{b: b, rate: rate, took: make([]time.Duration, b.N)}
	p.left.Add(b.N)
	b.ReportAllocs()
	b.ResetTimer()
	p.start = time.Now()
	return p
}

func (p *pacer) due(n int) time.Duration { return time.Duration(float64(n) / p.rate * 1e9) }

func (p *pacer) done(n int) {
	p.took[n] = time.Since(p.start) - p.due(n)
	p.left.Done()
}

func (p *pacer) run(send func(from, to int)) {
	for sent := 0; sent < p.b.N; time.Sleep(100 * time.Microsecond) {
		to := min(int(time.Since(p.start).Seconds()*p.rate)+1, p.b.N)
		send(sent, to)
		sent = to
	}
	p.left.Wait()
	p.b.StopTimer()
	latency := record.NewLive()
	for _, took := range p.took[p.b.N/4:] { // the first quarter warms the local cache
		_ = latency.RecordValue(int64(max(took, 1)))
	}
	p.b.ReportMetric(float64(p.b.N)/p.b.Elapsed().Seconds(), "requests/s")
	p.b.ReportMetric(float64(latency.ValueAtPercentile(50))/1e6, "p50-ms")
	p.b.ReportMetric(float64(latency.ValueAtPercentile(99))/1e6, "p99-ms")
}

func BenchmarkDirect(b *testing.B) {
	for _, load := range []struct {
		name, mitigations string
		rate, absent      float64
	}{
		{"protected", protected, 1e6, 0.4},
		{"redis", `{}`, 300e3, 0},
		{"collapsed", `{}`, 300e3, 0.4},
	} {
		b.Run(load.name, func(b *testing.B) {
			r, ids := benchFixture(b, load.mitigations), drawIDs(load.absent)
			p := newPacer(b, load.rate)
			var wrong atomic.Int64
			server := target.NewServer(r.Service, func(call target.Call[int], product catalog.Product, err error) {
				if err == nil && !product.Placeholder && !r.catalog.Matches(product) {
					wrong.Add(1)
				}
				p.done(call.Tag)
			})
			defer server.Close()
			var calls []target.Call[int]
			p.run(func(from, to int) {
				calls = calls[:0]
				for n := from; n < to; n++ {
					deadline := p.start.Add(p.due(n) + time.Second)
					calls = append(calls, target.Call[int]{ID: ids[n%len(ids)], Deadline: deadline, Tag: n})
				}
				server.Submit(calls)
			})
			b.ReportMetric(float64(r.count(record.DBQueries))/b.Elapsed().Seconds(), "queries/s")
			b.ReportMetric(float64(r.count(record.RedisErrors)), "redis-errors")
			if wrong.Load() > 0 {
				b.Errorf("%d wrong answers", wrong.Load())
			}
		})
	}
}

// cpuTime is the CPU that this process has used, which leaves out Redis's.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkRedisHit gives the service's CPU for one Redis hit, with no mitigation and with id_check alone.
// They run the same code but for one comparison, so they should be within 10%. The two take turns in short
// rounds, so that a change in the machine's speed falls on both.
func BenchmarkRedisHit(b *testing.B) {
	const inFlight, round = 1024, 50_000
	type variant struct {
		name, mitigations string
		*fixture
		server *target.Server[int]
		cpu    time.Duration
	}
	variants := []*variant{{name: "none", mitigations: `{}`}, {name: "id_check", mitigations: `{id_check: true}`}}
	addr, ids := startRedis(b, freePort(b), `save ""`).addr, drawIDs(0)
	var replies sync.WaitGroup
	for _, v := range variants {
		c := configOf(b, `{data: {products: 100k}, mitigations: `+v.mitigations+`}`)
		c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{addr}}
		v.fixture = startFixture(b, c)
		v.server = target.NewServer(v.Service, func(target.Call[int], catalog.Product, error) { replies.Done() })
		defer v.server.Close()
	}
	calls := make([]target.Call[int], inFlight)
	hit := func(v *variant, from, to int) {
		began := cpuTime(b)
		for ; from < to; from += inFlight {
			batch, deadline := calls[:min(inFlight, to-from)], time.Now().Add(longWait)
			for i := range batch {
				batch[i] = target.Call[int]{ID: ids[(from+i)%len(ids)], Deadline: deadline}
			}
			replies.Add(len(batch))
			v.server.Submit(batch)
			replies.Wait()
		}
		v.cpu += cpuTime(b) - began
	}

	b.ReportAllocs() // of two hits, one in each variant
	b.ResetTimer()
	for from := 0; from < b.N; from += round {
		for _, v := range variants {
			hit(v, from, min(from+round, b.N))
		}
	}
	b.StopTimer()
	for _, v := range variants {
		v.wantCounts(counts{record.RedisHits: int64(b.N)})
		b.ReportMetric(float64(v.cpu)/float64(b.N), v.name+"-cpu-ns/hit")
	}
	b.ReportMetric(float64(variants[1].cpu)/float64(variants[0].cpu), "id_check/none")
}

func BenchmarkPipelinedHTTP(b *testing.B) {
	const connections, run = 32, 64 // a run of requests goes to each connection in turn
	r, ids := benchFixture(b, protected), drawIDs(0.4)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = httpapi.Serve(b.Context(), r.Service, l) })
	b.Cleanup(serving.Wait)
	conns := make([]net.Conn, connections)
	p := newPacer(b, 300e3)
	for i := range conns {
		conn, err := net.Dial("tcp", l.Addr().String())
		must(b, err)
		defer conn.Close()
		conns[i] = conn
		go func() {
			replies := bufio.NewReaderSize(conn, 64<<10)
			var header fasthttp.ResponseHeader
			for n := 0; header.Read(replies) == nil; n++ {
				_, _ = replies.Discard(header.ContentLength())
				p.done((n/run*connections+i)*run + n%run)
			}
		}()
	}
	var text []byte
	p.run(func(from, to int) {
		for n := from; n < to; n++ {
			text = strconv.AppendInt(append(text, "GET /products/"...), int64(ids[n%len(ids)]), 10)
			text = append(text, " HTTP/1.1\r\nHost: shop\r\n\r\n"...)
			if n%run == run-1 || n == to-1 {
				_, err := conns[n/run%connections].Write(text)
				must(b, err)
				text = text[:0]
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	backends := target.Backends{
		Redis:  &redis.UniversalOptions{Addrs: []string{startRedis(b, freePort(b), `save ""`).addr}},
		Driver: "mysql", DSN: startMariaDB(b),
	}
	for _, products := range []string{"100k", "1M"} {
		c := configOf(b, `{data: {products: `+products+`}, mitigations: `+protected+`}`)
		c.Backends = backends
		for _, step := range []struct {
			name string
			run  func(context.Context) error
		}{
			{"database", func(ctx context.Context) error { return target.LoadDatabase(ctx, backends, c.Data) }},
			{"reset", func(ctx context.Context) error { return target.ResetDatabase(ctx, backends, c.Data) }},
			{"redis", func(ctx context.Context) error { return target.Preload(ctx, backends, c.Settings, 1) }},
			{"start", func(ctx context.Context) error {
				s, err := target.New(ctx, c)
				must(b, err)
				return s.Close()
			}},
		} {
			b.Run(products+"/"+step.name, func(b *testing.B) {
				for b.Loop() {
					must(b, step.run(b.Context()))
				}
			})
		}
	}
}

// BenchmarkOutage cuts Redis off for 300 ms while 256 readers keep asking.
func BenchmarkOutage(b *testing.B) {
	for name, mitigations := range map[string]string{"unprotected": `{}`, "breaker": `{breaker: true, fallback: true}`} {
		b.Run(name, func(b *testing.B) {
			proxy := startProxy(b, startRedis(b, freePort(b), `save ""`).addr)
			c := configOf(b, `mitigations: `+mitigations)
			c.Backends.Redis = &redis.UniversalOptions{Addrs: []string{proxy.Listen}}
			r := startFixture(b, c)
			ctx, stop := context.WithCancel(b.Context())
			var readers sync.WaitGroup
			for range 256 {
				readers.Go(func() {
					for ctx.Err() == nil {
						time.Sleep(10 * time.Millisecond)
						r.want(1, 1)
					}
				})
			}
			until := func(m record.Metric) time.Duration {
				start, before := time.Now(), r.count(m)
				eventually(b, string(m)+" rises", func() bool { return r.count(m) > before })
				return time.Since(start)
			}
			var noticed, back time.Duration
			for b.Loop() {
				time.Sleep(100 * time.Millisecond)
				proxy.Stop()
				noticed = max(noticed, until(record.RedisErrors))
				time.Sleep(300 * time.Millisecond)
				must(b, proxy.Start())
				back = max(back, until(record.RedisHits))
			}
			stop()
			readers.Wait()
			b.ReportMetric(noticed.Seconds()*1e3, "worst-noticed-ms")
			b.ReportMetric(back.Seconds()*1e3, "worst-back-ms")
		})
	}
}
