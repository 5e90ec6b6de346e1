package endpoint

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/units"
)

// What the client does with a connection whose request has timed out.
const (
	HangUp = "hang_up"
	Wait   = "wait"
)

// HTTP is how to drive a service over HTTP.
type HTTP struct {
	loadgen.HTTPRequest `yaml:",inline"`
	WriteMethod         string         `yaml:"write_method" default:"PUT" doc:"The method of writes."`
	Outcomes            []loadgen.Rule `yaml:"outcomes" doc:"What answers mean; the first rule that fits decides. Otherwise 2xx is ok, 404 not_found and the rest failed."`
	Connections         int            `yaml:"connections" default:"1024" min:"1" max:"60000" doc:"The most connections to open to each host."`
	MinConnections      int            `yaml:"min_connections" default:"32" min:"1" max:"60000" doc:"How many connections to each host are used in turn, so that a balancer that picks a backend for each connection spreads the load. At most connections."`
	OnTimeout           string         `yaml:"on_timeout" default:"hang_up" enum:"hang_up,wait" doc:"Whether to close the connection of a request that times out, as real clients do, or wait for its late answer."`
	Pipeline            int            `yaml:"pipeline" default:"1" min:"1" max:"4096" doc:"The most requests in flight on a connection. Above 1, a slow answer holds up those behind it."`
	PipelineBatch       int            `yaml:"pipeline_batch" min:"1" max:"4096" doc:"With pipeline: the most requests that an idle connection is given at once. Fewer are then held up by a slow answer, for more system calls."`
	MaxBody             units.Size     `yaml:"max_body" default:"8MiB" min:"1" max:"1GiB" doc:"An answer with a longer body fails as malformed."`
	CAFile              string         `yaml:"ca_file" path:"true" doc:"A PEM file of the certificate authorities to trust, in place of the system's."`
	Insecure            bool           `yaml:"insecure" doc:"Do not verify the server's certificate."`
}

// TLSConfig is how connections to the target are secured. It offers HTTP/1.1; another driver changes NextProtos.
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
	config.RootCAs = x509.NewCertPool()
	if ok := config.RootCAs.AppendCertsFromPEM(pem); !ok {
		return nil, fmt.Errorf("%s holds no PEM certificate", h.CAFile)
	}
	return config, nil
}

// BodyLimit is the length of the longest body that an answer may have.
func (h HTTP) BodyLimit() int { return cmp.Or(int(h.MaxBody), 8<<20) }
