package shop_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/jackc/pgx/v5"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/memdb"
	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
	"github.com/cachedrill/cachedrill/internal/testenv"
)

func startDatabase(t *testing.T) *memdb.Server {
	t.Helper()
	db := testenv.Must(memdb.Start("127.0.0.1:0"))
	t.Cleanup(db.Close)
	return db
}

func startShop(t *testing.T, config shop.Config) *shop.Shop {
	t.Helper()
	service := testenv.Must(shop.New(config))
	t.Cleanup(func() { service.Close() })
	return service
}

// send takes a request such as "GET 7".
func send(service http.Handler, request string) *httptest.ResponseRecorder {
	method, id, _ := strings.Cut(request, " ")
	reply := httptest.NewRecorder()
	service.ServeHTTP(reply, httptest.NewRequest(method, "/products/"+id, nil))
	return reply
}

func checkAnswers(t *testing.T, databaseURL string, bugs shop.Bugs) {
	t.Helper()
	service := startShop(t, shop.Config{Redis: miniredis.RunT(t).Addr(), Database: databaseURL, Bugs: bugs})
	for _, step := range []struct {
		request string
		status  int
		holds   string
	}{
		{"GET 7", 200, `{"id":7,"name":"Product 7","price":1199,"stock":100,"prices":{"AUD":1799,"BRL":6475,`},
		{"GET 7", 200, `"CAD":1679,"CHF":959,"CNY":8513,"EUR":1079,"GBP":899,"INR":105512}}`},
		{"PUT 7", 200, `"stock":101`},
		{"GET 4999", 200, `"price":10399`},
		{"GET 25", 404, ""},
		{"GET 25", 404, ""},
		{"PUT 25", 404, ""},
		{"GET 5001", 404, ""},
		{"GET -1", 404, ""},
		{"GET seven", 404, ""},
		{"GET 7", 200, `"stock":101`},
	} {
		reply := send(service, step.request)
		if reply.Code != step.status || !strings.Contains(reply.Body.String(), step.holds) {
			t.Errorf("%s: got %d %s, want %d with %s", step.request, reply.Code, reply.Body, step.status, step.holds)
		}
	}
}

// Redis's timeout is long with RedisSilent, so that a busy machine cannot make a test's read skip the cache.
func patient(bugs ...shop.Bug) shop.Bugs { return append(bugs, shop.RedisSilent) }

func TestNoBugShowsInCalmTraffic(t *testing.T) {
	for _, bugs := range []shop.Bugs{patient(), patient(shop.ColdStart), shop.AllBugs()} {
		t.Run(bugs.String(), func(t *testing.T) { checkAnswers(t, startDatabase(t).URL(), bugs) })
	}
}

func TestPostgreSQLGivesTheSameAnswers(t *testing.T) {
	url := "postgres://postgres@" + testenv.PostgreSQL(t) + "/postgres"
	conn := testenv.Must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	schema := testenv.Must(os.ReadFile("../schema.sql"))
	testenv.Must(conn.Exec(t.Context(), string(schema)))
	checkAnswers(t, url, patient())
}

// These are the bugs that show without concurrency or delays. `make audit-validate` covers the rest.
func TestABugHasOnlyItsOwnSymptom(t *testing.T) {
	for _, planted := range shop.AllBugs() {
		t.Run(string(planted), func(t *testing.T) {
			t.Parallel()
			cache, db := miniredis.RunT(t), startDatabase(t)
			service := startShop(t, shop.Config{Redis: cache.Addr(), Database: db.URL(), Bugs: patient(planted)})
			expect := func(bug shop.Bug, shows bool) {
				t.Helper()
				if shows != (bug == planted) {
					t.Errorf("the symptom of %s shows: %t", bug, shows)
				}
			}
			queries := func(request string) int64 {
				before := db.Queries()
				send(service, request)
				return db.Queries() - before
			}

			for _, request := range []string{"GET 1", "GET 2", "GET 3", "GET 25"} {
				send(service, request)
			}
			ttl := cache.TTL("product:1")
			expect(shop.SameTTL, cache.TTL("product:2") == ttl && cache.TTL("product:3") == ttl)
			expect(shop.AbsentRepeated, queries("GET 25") > 0)
			expect(shop.AbsentRandom, queries("GET 987654321") > 0)

			cache.FlushAll()
			expect(shop.ColdStart, send(service, "GET 1").Code != http.StatusOK)
			cache.Close()
			expect(shop.RedisDown, send(service, "GET 1").Code != http.StatusOK)
		})
	}
}

func TestAnUnknownBugIsRefused(t *testing.T) {
	_, err := shop.ParseBugs("stampede,herd")
	if err == nil || !strings.Contains(err.Error(), `"herd"`) {
		t.Errorf("got %v, want an error that names the unknown bug", err)
	}
}
