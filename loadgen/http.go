package loadgen

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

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

// A StreamRequest is what one stream changes from the target's requests.
type StreamRequest struct {
	HTTPRequest `yaml:",inline"`
	Outcomes    []Rule `yaml:"outcomes" doc:"What this stream's answers mean. These rules are tried before the target's."`
}

// What the client does with a connection whose request has timed out.
const (
	HangUp = "hang_up"
	Wait   = "wait"
)

// HTTP is how to drive a service over HTTP/1.1.
type HTTP struct {
	HTTPRequest    `yaml:",inline"`
	WriteMethod    string     `yaml:"write_method" default:"PUT" doc:"The method of writes."`
	Outcomes       []Rule     `yaml:"outcomes" doc:"What answers mean; the first rule that fits decides. Otherwise 2xx is ok, 404 not_found and the rest failed."`
	Connections    int        `yaml:"connections" default:"1024" min:"1" max:"60000" doc:"The most connections to open to each host."`
	MinConnections int        `yaml:"min_connections" default:"32" min:"1" max:"60000" doc:"How many connections to each host are used in turn, so that a balancer that picks a backend for each connection spreads the load. At most connections."`
	OnTimeout      string     `yaml:"on_timeout" default:"hang_up" enum:"hang_up,wait" doc:"Whether to close the connection of a request that times out, as real clients do, or wait for its late answer."`
	Pipeline       int        `yaml:"pipeline" default:"1" min:"1" max:"4096" doc:"The most requests in flight on a connection. Above 1, a slow answer holds up those behind it."`
	MaxBody        units.Size `yaml:"max_body" default:"8MiB" min:"1" max:"1GiB" doc:"An answer with a longer body fails as malformed."`
	CAFile         string     `yaml:"ca_file" path:"true" doc:"A PEM file of the certificate authorities to trust, in place of the system's."`
	Insecure       bool       `yaml:"insecure" doc:"Do not verify the server's certificate."`
}

// Check reports why no request could be sent, such as a variable that is not set.
func (h HTTP) Check() error {
	_, err := newMessage(h, Stream{}, true)
	if err == nil {
		_, err = newRuleSet(h.Outcomes)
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

// CheckStreams is Check for each stream's own requests.
func (h HTTP) CheckStreams(g *Generator) error { return g.CheckHTTP(h) }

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
