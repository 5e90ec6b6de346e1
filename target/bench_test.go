package target

import (
	"bufio"
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/cachedrill/cachedrill/record"
)

const protected = `{bloom: true, local_cache: true, singleflight: true, ttl_jitter: true, db_limit: true, breaker: true, fallback: true}`

func startProxy(t testing.TB, upstream string) *toxiproxy.Proxy {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "redis", "127.0.0.1:0", upstream)
	must(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	return proxy
}

// benchRig is the incident's service on real servers, Redis behind toxiproxy.
func benchRig(b *testing.B, mitigations string) *rig {
	c := configOf(b, `{data: {products: 100k}, database: {query_time: 10ms}, service: {redis: {timeout: 200ms}}, mitigations: `+mitigations+`}`)
	c.Timeout, c.Queue = time.Second, 1<<20
	c.Backends = Backends{
		Redis:  &redis.UniversalOptions{Addrs: []string{startProxy(b, startRedis(b, freePort(b), `save ""`).addr).Listen}},
		Driver: "mysql", DSN: startMariaDB(b),
	}
	return startRig(b, c)
}

// shoppers draws IDs at Zipf 1.2, and absent ones that a power-of-two index cycles through.
func shoppers(absentShare float64) []ID {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.2, 1, 100_000-1)
	ids := make([]ID, 1<<21)
	for i := range ids {
		if ids[i] = ID(zipf.Uint64() + 1); random.Float64() < absentShare {
			ids[i] = absent + ID(random.Int64N(1<<38))
		}
	}
	return ids
}

// A pace is b.N requests at a fixed rate, whatever the service does.
type pace struct {
	b     *testing.B
	start time.Time
	rate  float64
	took  []time.Duration
	left  sync.WaitGroup
}

func newPace(b *testing.B, rate float64) *pace {
	p := &pace{b: b, rate: rate, took: make([]time.Duration, b.N)}
	p.left.Add(b.N)
	b.ReportAllocs()
	b.ResetTimer()
	p.start = time.Now()
	return p
}

func (p *pace) due(n int) time.Duration { return time.Duration(float64(n) / p.rate * 1e9) }

func (p *pace) done(n int) {
	p.took[n] = time.Since(p.start) - p.due(n)
	p.left.Done()
}

func (p *pace) run(send func(from, to int)) {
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
		{"redis", `{}`, 500e3, 0},
		{"collapsed", `{}`, 300e3, 0.4},
	} {
		b.Run(load.name, func(b *testing.B) {
			r, ids := benchRig(b, load.mitigations), shoppers(load.absent)
			p := newPace(b, load.rate)
			var wrong atomic.Int64
			server := NewServer(r.Service, func(call Call[int], product Product, err error) {
				if err == nil && !product.Placeholder && !r.catalog.Matches(product) {
					wrong.Add(1)
				}
				p.done(call.Tag)
			})
			defer server.Close()
			var calls []Call[int]
			p.run(func(from, to int) {
				calls = calls[:0]
				for n := from; n < to; n++ {
					calls = append(calls, Call[int]{ID: ids[n%len(ids)], Deadline: p.start.Add(p.due(n) + time.Second), Tag: n})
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

func BenchmarkPipelinedHTTP(b *testing.B) {
	const connections, run = 32, 64 // a run of requests goes to each connection in turn
	r, ids := benchRig(b, protected), shoppers(0.4)
	addr, _ := r.listen()
	conns := make([]net.Conn, connections)
	p := newPace(b, 300e3)
	for i := range conns {
		c := dial(b, addr)
		conns[i] = c.Conn
		go func() {
			replies := bufio.NewReaderSize(c.Conn, 64<<10)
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
	backends := Backends{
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
			{"database", func(ctx context.Context) error { return LoadDatabase(ctx, backends, c.Data) }},
			{"reset", func(ctx context.Context) error { return ResetDatabase(ctx, backends, c.Data) }},
			{"redis", func(ctx context.Context) error { return Preload(ctx, backends, c.Settings, 1) }},
			{"start", func(ctx context.Context) error {
				s, err := New(ctx, c)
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

func BenchmarkMatches(b *testing.B) {
	c := NewCatalog(Data{Products: 100, ValueSize: 512})
	p := c.Product(12345, 1)
	for b.Loop() {
		if !c.Matches(p) {
			b.Fatal("a product does not match itself")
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
			r := startRig(b, c)
			ctx, stop := context.WithCancel(b.Context())
			var readers sync.WaitGroup
			for range 256 {
				readers.Go(func() {
					for pause(ctx, 10*time.Millisecond) == nil {
						r.want(0, 1, 1)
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
