package httpapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
)

// listen serves the fixture until stop is called or the test ends.
func (r *fixture) listen() (addr string, stop func() error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- Serve(ctx, r.Service, l) }()
	stop = sync.OnceValue(func() error { cancel(); return <-served })
	r.t.Cleanup(func() { must(r.t, stop()) })
	return l.Addr().String(), stop
}

type rawClient struct {
	t testing.TB
	net.Conn
	replies *bufio.Reader
}

func dial(t testing.TB, addr string) rawClient {
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(longWait)))
	return rawClient{t, conn, bufio.NewReader(conn)}
}

func request(method, path, body string) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
}

func (c rawClient) send(text string) {
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

func (c rawClient) reply(method string) (status int, body string) {
	c.t.Helper()
	reply, err := http.ReadResponse(c.replies, &http.Request{Method: method})
	must(c.t, err)
	defer reply.Body.Close()
	read, err := io.ReadAll(reply.Body)
	must(c.t, err)
	return reply.StatusCode, string(read)
}

func (c rawClient) want(method, path, body string, status int, contains string) {
	c.t.Helper()
	c.send(request(method, path, body))
	if got, text := c.reply(method); got != status || !strings.Contains(text, contains) {
		c.t.Errorf("%s %s: %d %.300q, want %d with %q", method, path, got, text, status, contains)
	}
}

func TestHTTPRoutes(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 2}, mitigations: {null_cache: true, local_cache: true}}`)
	addr, _ := r.listen()
	c := dial(t, addr)
	c.want("GET", "/products/1", "", 200, `{"id":1,"version":1,`)
	c.want("GET", "/products/1?from=search", "", 200, `{"id":1,"version":1,`)
	c.want("HEAD", "/products/1", "", 200, "")
	c.want("PUT", "/products/1", `{"ignored":true}`, 200, `{"id":1,"version":2,`)
	c.want("GET", "/products/777", "", 404, "no such product")
	c.want("GET", "/products/777", "", 404, "no such product")
	c.want("GET", "/products/shoe", "", 404, "no such product")
	c.want("PUT", "/products/-4", "", 400, "between 1 and")
	c.want("DELETE", "/products/1", "", 405, "")
	c.want("GET", "/nothing", "", 404, "")
	c.want("GET", "/health", "", 200, "ok")
	c.want("GET", "/admin/cache/absent?top=1", "", 200, `[{"id":777,"asked":2}]`)
	c.want("GET", "/admin/cache/absent?top=many", "", 400, "whole number")
	c.want("POST", "/admin/cache/warmup", `{"top":5}`, 200, `{"loaded":4,"present":1,"absent":0,"failed":0}`)
	c.want("POST", "/admin/cache/warmup", `{"ids":[5,6,888]}`, 200, `{"loaded":1,"present":1,"absent":1,"failed":0}`)
	c.want("POST", "/admin/cache/warmup", ``, 400, "either")
	c.want("POST", "/admin/cache/warmup", `{"tpo":5}`, 400, "tpo")
	for _, line := range []string{
		`cache_hit_ratio{layer="local"} 0.6`, `cache_hit_ratio{layer="redis"} 0.5`, "cache_miss_to_db_qps ",
		"bloom_filter_false_positive 0", "cache_lock_contention 0", "cachedrill_db_writes_total 1",
	} {
		c.want("GET", "/metrics", "", 200, "\n"+line)
	}
	c.send("POST /admin/restart HTTP/1.1\r\nHost: shop\r\nOrigin: http://elsewhere.test\r\n\r\n")
	if status, _ := c.reply("POST"); status != 403 {
		t.Errorf("a call from a web page got %d, want 403", status)
	}
}

func TestHTTPWhenNothingAnswers(t *testing.T) {
	for mitigations, want := range map[string]struct {
		status int
		body   string
	}{`{}`: {503, "unavailable"}, `{fallback: true}`: {200, "placeholder"}} {
		r := newFixture(t, "mitigations: "+mitigations)
		addr, _ := r.listen()
		r.redis.SetError("ERR down")
		r.exec("DROP TABLE cachedrill_products")
		dial(t, addr).want("GET", "/products/99", "", want.status, want.body)
	}
}

func TestHTTPRefusesWhatItCannotRead(t *testing.T) {
	addr, _ := newFixture(t, `{}`).listen()
	for text, want := range map[string]int{
		"nonsense\r\n\r\n": 400,
		"GET /products/1 HTTP/1.1\r\nHost: " + strings.Repeat("a", maxHeader) + "\r\n\r\n": 431,
		"PUT /products/1 HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n":          413,
		"GET /products/1 HTTP/1.0\r\n\r\n":                                                 200,
	} {
		c := dial(t, addr)
		c.send(text)
		if status, _ := c.reply("GET"); status != want {
			t.Errorf("%.30q got %d, want %d", text, status, want)
		}
		if _, err := c.replies.ReadByte(); !errors.Is(err, io.EOF) {
			t.Errorf("%.30q left the connection open: %v", text, err)
		}
	}
}

// The first request is a miss that is held up. Those behind it are served
// meanwhile, up to the connection's bound, and answered after it in order.
func TestPipelinedRequestsRunTogether(t *testing.T) {
	r := newFixture(t, `{cache: {preload: 10}, mitigations: {local_cache: true}}`)
	unlock := r.lockDatabase()
	addr, _ := r.listen()
	c := dial(t, addr)
	ids := []catalog.ID{50}
	for i := range maxPipelined + 500 {
		ids = append(ids, catalog.ID(1+i%10))
	}
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(request("GET", fmt.Sprint("/products/", id), ""))
	}
	go func() { _, _ = io.WriteString(c, text.String()) }()

	eventually(t, "the requests behind the miss are served", func() bool {
		return r.count(record.LocalHits)+r.count(record.LocalMisses) == maxPipelined
	})
	r.wantCounts(counts{record.Served: maxPipelined})
	unlock()
	for i, id := range ids {
		_, body := c.reply("GET")
		if p, ok := catalog.ParseProduct([]byte(body)); !ok || p.ID != id || !r.catalog.Matches(p) {
			t.Fatalf("reply %d is %.40q, want product %d", i, body, id)
		}
	}
}

func TestShutdownAnswersWhatItRead(t *testing.T) {
	r := newFixture(t, `cache: {preload: none}`)
	unlock := r.lockDatabase()
	addr, stop := r.listen()
	busy, idle := dial(t, addr), dial(t, addr)
	idle.want("GET", "/health", "", 200, "")
	busy.send(request("GET", "/products/1", ""))
	eventually(t, "the read is under way", func() bool { return r.count(record.DBDemand) == 1 })

	stopped := make(chan error)
	go func() { stopped <- stop() }()
	if _, err := idle.replies.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("an idle connection saw %v, want it closed", err)
	}
	unlock()
	if status, _ := busy.reply("GET"); status != 200 {
		t.Errorf("the read under way got %d", status)
	}
	must(t, <-stopped)
}

func TestClient(t *testing.T) {
	config := configOf(t, `{}`)
	config.Later.IDCheck = &cache.IDCheck{}
	r := startFixture(t, config)
	addr, _ := r.listen()
	client, ctx := NewClient("http://"+addr+"/"), t.Context()
	defer client.Close()

	must(t, client.Expire(ctx, []catalog.ID{1}))
	must(t, client.Enable(ctx, "id_check"))
	must(t, client.ImpairDatabase(ctx, time.Millisecond))
	must(t, client.Restart(ctx, time.Millisecond))
	r.want(1, 1)
	r.want(-1, 0)
	got, err := client.Stats(ctx)
	must(t, err)
	if got.Counts[record.RedisMisses] != 1 || got.Counts[record.IDRefusals] != 1 || got.QueueLength != 0 {
		t.Errorf("got %+v, want one miss, one refusal and no queue", got)
	}
	if err := client.Enable(ctx, "bloom"); err == nil || !strings.Contains(err.Error(), "ready to enable id_check") {
		t.Errorf("enabling what was not prepared: %v", err)
	}
}
