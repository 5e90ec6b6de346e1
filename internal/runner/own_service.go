package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/deadman"
	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/scenarios"
)

// ownService is a user's service, and what the scenario lets us do to it.
type ownService struct {
	*scenarios.Target
	dir    string
	output secret.OutputFilter
	warn   func(error)

	// With their variables expanded:
	command, stopCommand, resetCommand, env []string
	url, ready                              string
	base                                    url.URL

	redis *servers.OwnRedis // nil if there is none to read

	child     atomic.Pointer[servers.Process] // nil if we did not start it, or while it restarts
	stopping  sync.Mutex                      // held while child is being stopped
	stopGuard *deadman.Switch                 // runs the stop command if we are killed
	// restartWatchers are each told just before a restart, and when it is over.
	restartWatchers []func() (done func())
}

func (o *ownService) expand() error {
	var errs [5]error
	var env, urls []string
	for name, value := range o.Env {
		env = append(env, name+"="+value)
	}
	o.command, errs[0] = secret.ExpandAll(o.Command...)
	o.stopCommand, errs[1] = secret.ExpandAll(o.Stop...)
	o.resetCommand, errs[2] = secret.ExpandAll(o.Reset...)
	o.env, errs[3] = secret.ExpandAll(env...)
	urls, errs[4] = secret.ExpandAll(o.Ready, o.URL)
	u, err := url.Parse(strings.ReplaceAll(urls[1], "{key}", "1"))
	if err != nil {
		return errors.New("target.url is not a valid URL")
	}
	o.ready, o.url, o.base = urls[0], urls[1], url.URL{Scheme: u.Scheme, Host: u.Host}
	return errors.Join(errs[:]...)
}

func (o *ownService) reach(ctx context.Context) error {
	dialer := net.Dialer{Timeout: 5 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(o.base.Hostname(), cmp.Or(o.base.Port(), o.base.Scheme)))
	if err != nil {
		return fmt.Errorf("the service cannot be reached: %w", err)
	}
	return conn.Close()
}

func (o *ownService) probeReady(ctx context.Context) error {
	if o.ready == "" {
		return o.reach(ctx)
	}
	client, err := o.client()
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	reply, err := get(ctx, client, o.ready)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// client trusts what the load does, and goes only where it is sent.
func (o *ownService) client() (*http.Client, error) {
	config, err := o.TLSConfig()
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, err
}

func get(ctx context.Context, client *http.Client, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	reply, err := client.Do(request)
	if err == nil && reply.StatusCode/100 != 2 {
		reply.Body.Close()
		return nil, fmt.Errorf("%s answered %s", request.URL.Path, reply.Status)
	}
	return reply, err
}

// Enable implements chaos.Service. The fault is refused before any load.
func (*ownService) Enable(context.Context, string) error { return errors.ErrUnsupported }
