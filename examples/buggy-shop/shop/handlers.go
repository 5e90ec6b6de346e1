package shop

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
)

// A page is the answer to a request for a product.
type page struct {
	product
	Prices map[string]int64 `json:"prices,omitempty"` // in other currencies
}

func (s *Shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{id}", s.productHandler(s.read))
	mux.HandleFunc("PUT /products/{id}", s.productHandler(s.write))
	mux.HandleFunc("GET /health", s.health)
	return mux
}

func (s *Shop) health(w http.ResponseWriter, _ *http.Request) {
	select {
	case <-s.loaded:
	default:
		http.Error(w, "starting", http.StatusServiceUnavailable)
	}
}

// productHandler does what reads and writes have in common.
func (s *Shop) productHandler(serve func(ctx context.Context, id int64) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-s.loaded:
		case <-r.Context().Done():
			writeError(w, r.Context().Err())
			return
		}
		if s.bugs.Has(DBSlow) {
			// A fixed pool of workers, as most servers outside Go have. Reads that wait for the database fill it.
			s.workers <- struct{}{}
			defer func() { <-s.workers }()
		}

		id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
		if err != nil || !s.mayExist(id) {
			writeError(w, errNotFound)
			return
		}
		answer, err := serve(r.Context(), id)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // fails only if the client has left
	}
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, errNotFound):
		status = http.StatusNotFound
	case errors.Is(err, errBusy):
		status = http.StatusServiceUnavailable
	}
	http.Error(w, http.StatusText(status), status)
}

func (s *Shop) read(ctx context.Context, id int64) (page, error) {
	found, err := s.cachedProduct(ctx, id)
	if err != nil {
		return page{}, err
	}
	prices, err := s.convert(ctx, found.Price)
	return page{product: found, Prices: prices}, err
}

// write adds one to the product's stock. It ignores the request's body.
func (s *Shop) write(ctx context.Context, id int64) (page, error) {
	// Once the row may have changed, the cache must hear of it, even if the client has left.
	ctx, cancel := detach(ctx)
	defer cancel()

	changed, err := s.db.restock(ctx, id)
	if errors.Is(err, errNotFound) || errors.Is(err, errBusy) {
		return page{}, err
	}
	s.invalidate(ctx, id) // after any other error, the update may still have been committed
	return page{product: changed}, err
}
