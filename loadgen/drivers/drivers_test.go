package drivers

import (
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
)

func TestTheSchemeChoosesTheDriver(t *testing.T) {
	byScheme["toy"] = func(endpoint.HTTP, endpoint.Judge) loadgen.Driver { return loadgen.Direct(nil) }
	defer delete(byScheme, "toy")
	t.Setenv("SERVER", "TOY://h")
	g, err := loadgen.New(loadgen.Plan{
		Streams:  []loadgen.Stream{{Rate: loadgen.Steady(1)}},
		Keyspace: 1, Duration: time.Second, Timeout: time.Second, Interval: time.Second,
	})
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{"${SERVER}/": "toy", "HTTPS://h/": "http", "http://h/": "http"} {
		if got := Protocol(endpoint.HTTP{HTTPRequest: loadgen.HTTPRequest{URL: url}}); got != want {
			t.Errorf("the protocol of %s is %q, want %q", url, got, want)
		}
	}
	for url, want := range map[string]string{
		"toy://h/{key}":       "",
		"${SERVER}/{key}":     "",
		"https://h/{key}":     "",
		"http://h:99999/":     "over 65535",
		"ftp://h/":            "must start with http",
		"${NOT_SET_ANYWHERE}": "NOT_SET_ANYWHERE",
	} {
		err := Check(g, endpoint.HTTP{HTTPRequest: loadgen.HTTPRequest{URL: url}})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
