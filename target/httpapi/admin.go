package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/units"
)

// Stats is the service's counters and queue at one instant.
type Stats struct {
	Counts      map[record.Metric]int64 `json:"counts"`
	QueueLength int                     `json:"queue_length"`
	Shared      bool                    `json:"shared,omitempty"` // other processes may serve the same data
}

// The bodies of the admin calls.
type (
	warmupCall struct {
		Top int64        `json:"top,omitempty"`
		IDs []catalog.ID `json:"ids,omitempty"`
	}
	expireCall struct {
		IDs []catalog.ID `json:"ids"`
	}
	enableCall struct {
		Name string `json:"name"`
	}
	restartCall struct {
		Down string `json:"down"`
	}
	impairCall struct {
		For string `json:"for"`
	}
	beginCall struct {
		At time.Time `json:"at"`
	}
	loseCall struct {
		Share float64 `json:"share"`
	}
	errorReply struct {
		Error string `json:"error"`
	}
)

// errBadCall marks an admin call that is refused for what it asked.
var errBadCall = errors.New("bad call")

// adminRoutes serves everything but the reading and writing of products.
func adminRoutes(s *target.Service, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("/products/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", "GET, HEAD, PUT")
		w.WriteHeader(http.StatusMethodNotAllowed)
	})
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		if !s.Up() {
			respond(w, "", target.ErrDown)
			return
		}
		respond(w, "ok", nil)
	})
	mux.HandleFunc("GET /admin/stats", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, Stats{s.Counts(), s.QueueLength(), s.Config().Backends.Shared}, nil)
	})
	mux.HandleFunc("GET /admin/cache/absent", func(w http.ResponseWriter, r *http.Request) {
		top, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("top"), "20"), 10, 31)
		if err != nil {
			err = fmt.Errorf("%w: top is not a whole number", errBadCall)
		}
		respond(w, s.AbsentTop(int(top)), err)
	})
	mux.Handle("POST /admin/cache/warmup", post(func(ctx context.Context, c warmupCall) (cache.Warmed, error) {
		return warm(ctx, s, c)
	}))
	mux.Handle("POST /admin/database/impaired", post(func(ctx context.Context, c impairCall) (string, error) {
		d, err := units.ParseDuration(c.For)
		if err != nil {
			return "", fmt.Errorf("%w: for: %w", errBadCall, err)
		}
		return "ok", s.ImpairDatabase(ctx, d)
	}))
	mux.Handle("POST /admin/cache/expire", post(func(ctx context.Context, c expireCall) (string, error) {
		return "ok", s.Expire(ctx, c.IDs)
	}))
	mux.Handle("POST /admin/load/begins", post(func(ctx context.Context, c beginCall) (string, error) {
		return "ok", s.BeginLoad(ctx, c.At)
	}))
	mux.Handle("POST /admin/messages/lose", post(func(ctx context.Context, c loseCall) (string, error) {
		if err := s.LoseMessages(ctx, c.Share); err != nil {
			return "", fmt.Errorf("%w: %w", errBadCall, err)
		}
		return "ok", nil
	}))
	mux.Handle("POST /admin/enable", post(func(ctx context.Context, c enableCall) (string, error) {
		if err := s.Enable(ctx, c.Name); err != nil {
			return "", fmt.Errorf("%w: %w", errBadCall, err)
		}
		return "ok", nil
	}))
	mux.Handle("POST /admin/restart", post(func(ctx context.Context, c restartCall) (string, error) {
		down, err := units.ParseDuration(cmp.Or(c.Down, "0s"))
		if err != nil {
			return "", fmt.Errorf("%w: down: %w", errBadCall, err)
		}
		return "ok", s.Restart(ctx, down)
	}))
	// The admin calls have no password, so a web page must not be able to make them.
	return http.NewCrossOriginProtection().Handler(mux)
}

func warm(ctx context.Context, s *target.Service, c warmupCall) (cache.Warmed, error) {
	switch {
	case c.Top > 0 && len(c.IDs) == 0:
		return s.WarmTop(ctx, units.Count(c.Top)), nil
	case c.Top == 0 && len(c.IDs) > 0:
		return s.Warm(ctx, slices.Values(c.IDs)), nil
	}
	return cache.Warmed{}, fmt.Errorf(`%w: send either {"top": 10000} or {"ids": [1, 2]}`, errBadCall)
}

// post makes a handler of a function from one JSON value to another.
func post[In, Out any](call func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			respond(w, "", fmt.Errorf("%w: %w", errBadCall, err))
			return
		}
		out, err := call(r.Context(), in)
		respond(w, out, err)
	}
}

func respond[T any](w http.ResponseWriter, result T, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		_ = json.NewEncoder(w).Encode(result) // into memory, and of types that encode
		return
	}
	if errors.Is(err, errBadCall) {
		w.WriteHeader(http.StatusBadRequest)
	} else {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(errorReply{err.Error()})
}
