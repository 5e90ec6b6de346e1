package loadgen

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/units"
)

// HTTPRequest is what to send. In its URL, header values and body, {key} stands
// for the request's key and ${NAME} for an environment variable.
type HTTPRequest struct {
	URL     string            `yaml:"url" doc:"Where to send requests; {key} stands for the key. A stream may give just a path."`
	Method  string            `yaml:"method" doc:"The method of reads: GET, or POST if there is a body."`
	Headers map[string]string `yaml:"headers" doc:"Headers to send; write a secret as ${NAME} to take it from the environment."`
	Body    string            `yaml:"body" doc:"The body to send; {key} is escaped as its Content-Type needs."`
}

// HTTP is how to drive a service over HTTP/1.1.
type HTTP struct {
	HTTPRequest `yaml:",inline"`
	WriteMethod string     `yaml:"write_method" default:"PUT" doc:"The method of writes."`
	Outcomes    []Rule     `yaml:"outcomes" doc:"What answers mean; the first rule that fits decides. Otherwise 2xx is ok, 404 not_found and the rest failed."`
	Connections int        `yaml:"connections" default:"1024" min:"1" max:"60000" doc:"The most connections to open to each host."`
	Pipeline    int        `yaml:"pipeline" default:"1" min:"1" max:"4096" doc:"The most requests in flight on a connection. Above 1, a slow answer holds up those behind it."`
	MaxBody     units.Size `yaml:"max_body" default:"8MiB" min:"1" max:"1GiB" doc:"An answer with a longer body fails as malformed."`
	CAFile      string     `yaml:"ca_file" path:"true" doc:"A PEM file of the certificate authorities to trust, in place of the system's."`
	Insecure    bool       `yaml:"insecure" doc:"Do not verify the server's certificate."`
}

// Check reports why no request could be sent, such as a variable that is not set.
func (h HTTP) Check() error {
	_, err := newMessage(h, Stream{}, true, &environment{})
	if err == nil {
		_, err = judgeBy(h.Outcomes)
	}
	if err == nil {
		_, err = h.TLSConfig()
	}
	return err
}

// CheckHTTP is Check for each stream's own requests.
func (g *Generator) CheckHTTP(h HTTP) error {
	_, err := newDriver(g, h, nil)
	return err
}

// TLSConfig is how connections to the target are secured.
func (h HTTP) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{
		InsecureSkipVerify: h.Insecure,
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: tls.NewLRUClientSessionCache(0),
	}
	if h.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(h.CAFile)
	if err != nil {
		return nil, fmt.Errorf("reading ca_file: %w", err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", h.CAFile)
	}
	return config, nil
}

// A Judge decides what an answer means. It is called on the driver's own
// goroutine, so it must be quick, and must not keep the body.
type Judge func(r Request, status int, body []byte) Result

// A Rule gives an outcome to the answers that fit it.
type Rule struct {
	Status       Status `yaml:"status" doc:"A status such as 200, or a class such as 5xx; by default any."`
	BodyContains string `yaml:"body_contains" doc:"Text that the body must hold; {key} stands for the key."`
	BodyLacks    string `yaml:"body_lacks" doc:"Text that the body must not hold; {key} stands for the key."`
	Is           string `yaml:"is" required:"true" enum:"ok,not_found,degraded,wrong,failed" doc:"The outcome of such an answer."`
}

// A Status is an HTTP status such as 200, or a class such as 5xx.
type Status string

// UnmarshalText reads a status.
func (s *Status) UnmarshalText(text []byte) error {
	*s = Status(text)
	_, _, err := s.span()
	return err
}

// span is the lowest and highest status that s stands for.
func (s Status) span() (low, high int, err error) {
	if s == "" {
		return 0, 999, nil
	}
	digits, class := strings.CutSuffix(strings.ToLower(string(s)), "xx")
	low, err = strconv.Atoi(digits)
	if high = low; class {
		low, high = low*100, low*100+99
	}
	if err != nil || len(s) != 3 || low < 100 {
		return 0, 0, fmt.Errorf("%q is not a status such as 200 or a class such as 5xx", string(s))
	}
	return low, high, nil
}

// judgeBy makes the judge that follows rules, then the defaults.
func judgeBy(rules []Rule) (Judge, error) {
	type test struct {
		low, high       int
		contains, lacks template
		outcome         Outcome
	}
	tests := make([]test, len(rules))
	for i, rule := range rules {
		low, high, err := rule.Status.span()
		if err != nil {
			return nil, fmt.Errorf("outcomes: %w", err)
		}
		outcome := slices.Index(outcomeMetrics[:Unsent], record.Metric(rule.Is))
		if outcome < 0 {
			return nil, fmt.Errorf("outcomes: %q is not ok, not_found, degraded, wrong or failed", rule.Is)
		}
		tests[i] = test{low, high, plainTemplate(rule.BodyContains), plainTemplate(rule.BodyLacks), Outcome(outcome)}
	}
	var text []byte
	holds := func(body []byte, t template, r Request) bool {
		text = t.append(text[:0], &r)
		return bytes.Contains(body, text)
	}
	return func(r Request, status int, body []byte) Result {
		for _, t := range tests {
			if status >= t.low && status <= t.high && holds(body, t.contains, r) && (t.lacks == nil || !holds(body, t.lacks, r)) {
				return Result{Outcome: t.outcome}
			}
		}
		switch {
		case status/100 == 2:
			return Result{Outcome: OK}
		case status == http.StatusNotFound:
			return Result{Outcome: NotFound}
		}
		return Result{Outcome: Failed}
	}, nil
}
