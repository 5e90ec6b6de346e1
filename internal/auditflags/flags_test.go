package auditflags

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/scenarios"
)

const productURL = "http://127.0.0.1:8080/products/{key}"

func resolve(t *testing.T, f Flags) *scenarios.Scenario {
	t.Helper()
	setup, err := f.Setup()
	testenv.NoError(t, err)
	s, err := setup.Document.Resolve(setup.Options)
	testenv.NoError(t, err)
	return s
}

func TestWithNoKeysNoneAreGivenAndNothingIsWritten(t *testing.T) {
	s := resolve(t, Flags{URL: productURL, RedisListen: "6379"})
	if len(s.Traffic) != 1 || s.Traffic[0].Keys.Given() || s.Traffic[0].Writes != 0 || !s.Proxies.Redis.StartsRedis() {
		t.Errorf("the scenario is\n%s", s.Document.YAML())
	}
}

func TestFlagsReachTheScenarioAsTyped(t *testing.T) {
	command := []string{"./shop", "--name", "a: [b], #c", "", "null"}
	s := resolve(t, Flags{
		URL: productURL, RedisListen: "6379", Redis: "127.0.0.1:6380", Command: command, Timeout: 2 * time.Second,
		Headers: []string{"X.Shop: a: b"}, IDs: 5_000_000, Write: "PATCH /admin/{key}", WriteBody: `{"n": 1}`,
	})
	target, reads, writes := s.Variants[0].Target, s.Traffic[0], s.Traffic[1]
	for what, holds := range map[string]bool{
		"command":  slices.Equal(target.Command, command),
		"header":   target.Headers["X.Shop"] == "a: b",
		"timeout":  s.Timeout == 2*time.Second,
		"upstream": s.Proxies.Redis.Upstream == "127.0.0.1:6380",
		"keys":     reads.Keys.Top == 5_000_000 && writes.Keys.Top == 5_000_000,
		"method":   target.WriteMethod == "PATCH" && writes.Writes == 1,
		"write":    writes.Request.URL == "/admin/{key}" && writes.Request.Body == `{"n": 1}`,
	} {
		if !holds {
			t.Errorf("wrong %s in\n%s", what, s.Document.YAML())
		}
	}
}

func TestOnlyTheDatabasesHostAndPortAreKept(t *testing.T) {
	t.Setenv("SHOP_DB", "postgres://shop:hunter2@127.0.0.1:6432/shop")
	for flag, want := range map[string]string{
		"127.0.0.1:3307":                           "127.0.0.1:3307",
		"mysql://shop:hunter2@127.0.0.1/shop":      "127.0.0.1:3306",
		"postgresql://[::1]/shop?password=hunter2": "[::1]:5432",
		"${SHOP_DB}":                               "127.0.0.1:6432",
	} {
		s := resolve(t, Flags{URL: productURL, RedisListen: "6379", DBListen: "13306", DB: flag})
		if s.Proxies.Database.Upstream != want || strings.Contains(s.Document.YAML(), "hunter2") {
			t.Errorf("%s gave\n%s", flag, s.Document.YAML())
		}
	}
}

func TestFlagsOverrideAScenarioAndItsVariants(t *testing.T) {
	file := testenv.Must(scenarios.Parse("shop.yaml", ".", []byte(`
target: {url: "`+productURL+`"}
proxies: {redis: {listen: 6379, upstream: "127.0.0.1:6380"}}
traffic: {web: {rate: 10}}
variants: {old: {}, new: {target: {command: [./new]}}}
`)))
	f := Flags{Scenario: &file, Variant: "new", Command: []string{"./newer"}, Redis: "embedded"}
	s := resolve(t, f)
	if s.Variants[0].Target.Command[0] != "./newer" || !s.Proxies.Redis.StartsRedis() {
		t.Errorf("the scenario is\n%s", s.Document.YAML())
	}
	if redis := f.RunnerOptions().Redis; redis != "embedded" {
		t.Errorf("the runner's Redis is %q", redis)
	}
}
