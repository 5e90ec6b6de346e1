package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// A Client makes the admin calls of a service in another process. Only its
// contexts bound them.
type Client struct {
	base string
	http http.Client
}

// NewClient returns a client of the service at a URL such as http://127.0.0.1:8080.
func NewClient(baseURL string) *Client {
	return &Client{strings.TrimSuffix(baseURL, "/"), http.Client{Transport: new(http.Transport)}}
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Stats returns the counters and the queue's length in one round trip.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return call[Stats](ctx, c, http.MethodGet, "/admin/stats", nil)
}

// Expire is Service.Expire.
func (c *Client) Expire(ctx context.Context, ids []catalog.ID) error {
	for batch := range slices.Chunk(ids, 100_000) { // well under the limit on a body
		if err := postCall(ctx, c, "/admin/cache/expire", expireCall{batch}); err != nil {
			return err
		}
	}
	return nil
}

// BeginLoad is Service.BeginLoad.
func (c *Client) BeginLoad(ctx context.Context, at time.Time) error {
	return postCall(ctx, c, "/admin/load/begins", beginCall{at})
}

// Enable is Service.Enable.
func (c *Client) Enable(ctx context.Context, name string) error {
	return postCall(ctx, c, "/admin/enable", enableCall{name})
}

// Restart is Service.Restart, except that ending ctx does not shorten it.
func (c *Client) Restart(ctx context.Context, down time.Duration) error {
	return postCall(ctx, c, "/admin/restart", restartCall{down.String()})
}

// ImpairDatabase is Service.ImpairDatabase.
func (c *Client) ImpairDatabase(ctx context.Context, d time.Duration) error {
	return postCall(ctx, c, "/admin/database/impaired", impairCall{fmt.Sprintf("%dms", d.Milliseconds())})
}

// LoseMessages is Service.LoseMessages.
func (c *Client) LoseMessages(ctx context.Context, share float64) error {
	return postCall(ctx, c, "/admin/messages/lose", loseCall{share})
}

// postCall sends a call whose only reply is "ok".
func postCall[In any](ctx context.Context, c *Client, path string, in In) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	_, err = call[string](ctx, c, http.MethodPost, path, body)
	return err
}

// call makes a request and decodes its reply.
func call[Out any](ctx context.Context, c *Client, method, path string, body []byte) (out Out, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		why := errorReply{reply.Status}
		_ = json.NewDecoder(reply.Body).Decode(&why) // failing that, the status says enough
		return out, fmt.Errorf("%s %s: %s", method, path, why.Error)
	}
	if err := json.NewDecoder(reply.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("%s %s: read the reply: %w", method, path, err)
	}
	return out, nil
}
