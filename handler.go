package cachedrill

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/internal/runner"
)

// serve serves a handler on loopback until stop is called, and returns the URL of a path on it.
// With no handler there is nothing to serve, and the path is a URL already.
func serve(handler http.Handler, path string) (url string, stop func(), err error) {
	if handler == nil {
		return path, func() {}, nil
	}
	if !strings.HasPrefix(path, "/") {
		return "", nil, errors.New("with a Handler, URL is a path such as /products/{key}")
	}
	listener, err := runner.Listen("0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // until Close
	return "http://" + listener.Addr().String() + path, func() { _ = server.Close() }, nil
}
