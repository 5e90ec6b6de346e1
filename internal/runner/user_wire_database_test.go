package runner_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/memdb"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/testenv"
)

// The service answers at once and queries afterwards, so only the wire can show that the database hangs.
func TestQueriesThatHangAsTheRunEndsProveNoCeiling(t *testing.T) {
	d, database := newDrill(t), testenv.Must(memdb.Start("127.0.0.1:0"))
	defer database.Close()
	listen := d.freeAddress()
	query := func() {
		conn, err := pgx.Connect(t.Context(), "postgres://"+listen+"/shop?user=shop&sslmode=disable")
		if err != nil {
			return
		}
		defer conn.Close(t.Context())
		if rows, err := conn.Query(t.Context(), shop.SelectRates); err == nil {
			rows.Close()
		}
	}
	_, target := d.serve(func(http.ResponseWriter, *http.Request) { go query() })
	upstream := testenv.Must(url.Parse(database.URL())).Host
	yaml := target + fmt.Sprintf("proxies: {database: {listen: %q, upstream: %q}}\n", listen, upstream) +
		"faults: [{at: 1250ms, kind: db_blackhole}]\nexpect: [{metric: db_latency, below: 1m}]"
	d.run(verdict.Invalid, yaml, "duration=2s", "traffic.shoppers.rate=20")
	d.said("got no answer")
}
