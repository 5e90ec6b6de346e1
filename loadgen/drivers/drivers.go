// Package drivers chooses the driver of a service by the scheme of its URL.
//
// To add a protocol, write a [loadgen.Driver] and its constructor in a file here, or in a package of
// its own, and give the constructor a line in byScheme. loadgen/example_test.go is a whole driver.
package drivers

import (
	"strings"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/loadgen/http1"
)

// byScheme holds the constructor of each scheme's driver.
var byScheme = map[string]func(endpoint.HTTP, endpoint.Judge) loadgen.Driver{
	"http":  http1.New,
	"https": http1.New,
}

// New returns the driver for the settings' URL. A nil judge follows the outcome rules of the settings.
func New(settings endpoint.HTTP, judge endpoint.Judge) loadgen.Driver {
	if newDriver, ok := byScheme[scheme(settings)]; ok {
		return newDriver(settings, judge)
	}
	return http1.New(settings, judge) // it says what is wrong with the URL
}

// Protocol names what the driver for these settings speaks, such as "http". TLS makes no difference.
func Protocol(settings endpoint.HTTP) string {
	if scheme(settings) == "https" {
		return "http"
	}
	return scheme(settings)
}

func scheme(settings endpoint.HTTP) string {
	url, _ := secret.Expand(settings.URL) // the driver reports a variable that is not set
	name, _, _ := strings.Cut(strings.TrimSpace(url), "://")
	return strings.ToLower(name)
}

// A Checker is a driver that can find mistakes in its settings before a run. A driver need not be one.
type Checker interface {
	// Check reports why the generator's requests could not be sent, such as a variable that is not set.
	Check(g *loadgen.Generator) error
}

// Check reports why the driver for these settings could not send the generator's requests.
func Check(g *loadgen.Generator, settings endpoint.HTTP) error {
	if checker, ok := New(settings, nil).(Checker); ok {
		return checker.Check(g)
	}
	return nil
}
