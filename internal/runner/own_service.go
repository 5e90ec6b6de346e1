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
	"time"

	"github.com/cachedrill/cachedrill/internal/secret"
	"github.com/cachedrill/cachedrill/internal/stack"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/scenarios"
)

// ownService is a user's service, and what the scenario lets us do to it.
type ownService struct {
	*scenarios.Target
	dir     string
	secrets *secret.Set
	written []string // secrets that the scenario spells out
	traffic []loadgen.Stream

	// With their variables expanded:
	command, resetCommand, env []string
	url, ready                 string
	base                       url.URL

	redis *stack.OwnRedis // nil if there is none to read

	mu    sync.Mutex     // guards child, which a restart replaces
	child *stack.Process // nil if we did not start it, or while it restarts
}

func (o *ownService) expand() error {
	var errs [4]error
	var env, urls []string
	for name, value := range o.Env {
		env = append(env, name+"="+value)
	}
	o.command, errs[0] = secret.ExpandAll(o.Command...)
	o.resetCommand, errs[1] = secret.ExpandAll(o.Reset...)
	o.env, errs[2] = secret.ExpandAll(env...)
	urls, errs[3] = secret.ExpandAll(o.Ready, o.URL)
	u, err := url.Parse(strings.ReplaceAll(urls[1], "{key}", "1"))
	if err != nil {
		return errors.New("target.url is not a valid URL")
	}
	o.ready, o.url, o.base = urls[0], urls[1], url.URL{Scheme: u.Scheme, Host: u.Host}
	return errors.Join(errs[:]...)
}

func (o *ownService) reset(ctx context.Context) error {
	if len(o.resetCommand) == 0 {
		return nil
	}
	child, err := stack.Spawn(o.resetCommand, o.env, o.dir)
	if err != nil {
		return fmt.Errorf("target.reset: %w", err)
	}
	defer child.Stop()
	select {
	case <-child.Exited():
		err = child.Err()
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(o.StartTimeout):
		err = fmt.Errorf("not done within start_timeout, %v", o.StartTimeout)
	}
	if err != nil {
		return fmt.Errorf("target.reset: %w; its last output: %q", err, o.hide(child.Output()))
	}
	return nil
}

// start runs the command, if there is one, and waits until the service is ready.
func (o *ownService) start(ctx context.Context) error {
	if len(o.command) == 0 && o.ready == "" {
		return o.reach(ctx)
	}
	if len(o.command) > 0 {
		if o.reach(ctx) == nil {
			return fmt.Errorf("something listens at %s before target.command has run, and would be drilled in its place", o.base.Host)
		}
		child, err := stack.Spawn(o.command, o.env, o.dir)
		if err != nil {
			return fmt.Errorf("target.command: %w", err)
		}
		o.swap(child)
	}
	waiting, cancel := context.WithTimeout(ctx, o.StartTimeout)
	defer cancel()
	for {
		err := o.probeReady(waiting)
		if dead := o.alive(); err == nil || dead != nil {
			return dead
		}
		if !sleep(waiting, 25*time.Millisecond) {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service was not ready within start_timeout, %v: %w", o.StartTimeout, err))
		}
	}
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

func (o *ownService) swap(child *stack.Process) (old *stack.Process) {
	o.mu.Lock()
	defer o.mu.Unlock()
	old, o.child = o.child, child
	return old
}

func (o *ownService) stop() {
	if child := o.swap(nil); child != nil {
		child.Stop()
	}
}

func (o *ownService) alive() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.child == nil {
		return nil
	}
	select {
	case <-o.child.Exited():
		// Hidden before it is quoted, which may change how a secret is spelt.
		return fmt.Errorf("target.command ended by itself (%v); its last output: %q", o.child.Err(), o.hide(o.child.Output())) //nolint:errorlint // it may be nil
	default:
		return nil
	}
}

func (o *ownService) pid() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.child == nil {
		return -1
	}
	return o.child.Pid()
}

// Restart implements chaos.Service.
func (o *ownService) Restart(ctx context.Context, down time.Duration) error {
	o.stop()
	if !sleep(ctx, down) {
		return ctx.Err()
	}
	return o.start(ctx)
}

// Enable implements chaos.Service. The fault is refused before any load.
func (*ownService) Enable(context.Context, string) error { return errors.ErrUnsupported }
