// Package target is the reference product service: Redis in front of a
// database, a bounded pool of workers, and one mitigation per file. It knows
// nothing of load tests.
package target

import (
	"bytes"
	"context"
	"errors"
	"strconv"
)

// An ID names a product. Valid IDs are 1..MaxID.
type ID int64

// MaxID is the highest ID that a product can have.
const MaxID ID = 1<<40 - 1

func (id ID) valid() bool { return id >= 1 && id <= MaxID }

// A Product is one version of a product's page. Versions start at 1.
type Product struct {
	ID      ID
	Version int64
	// Body is the page as JSON. Caches share it, so it must not be changed.
	Body []byte
	// Placeholder marks a page that stands in for one that could not be had.
	Placeholder bool

	origin origin
}

// An origin keeps a fallback's copy from being cached as if it were current.
type origin uint8

const (
	current origin = iota
	staleCopy
	snapshotCopy
)

// A Source finds a product. It returns ErrNotFound only when the product does not exist.
type Source interface {
	Product(ctx context.Context, id ID) (Product, error)
}

// A layer puts a mitigation around the next Source.
type layer func(next Source) Source

type sourceFunc func(ctx context.Context, id ID) (Product, error)

func (f sourceFunc) Product(ctx context.Context, id ID) (Product, error) { return f(ctx, id) }

var (
	// ErrNotFound says that the product does not exist.
	ErrNotFound = errors.New("no such product")
	// ErrInvalidID refuses a write to an ID outside 1..MaxID.
	ErrInvalidID = errors.New("a product's ID is between 1 and 2^40-1")
	// ErrQueueFull refuses a request for which there is no room to wait.
	ErrQueueFull = errors.New("every worker is busy and the queue is full")
	// ErrDown refuses a request while the service restarts or after it closed.
	ErrDown = errors.New("the service is not running")
)

// answered reports whether err leaves the caller knowing the truth.
func answered(err error) bool { return err == nil || errors.Is(err, ErrNotFound) }

const (
	idField          = `{"id":`
	versionField     = `,"version":`
	descriptionField = `,"description":"`
	pageEnd          = `"}`
	placeholderEnd   = `,"placeholder":true}`
)

func appendHead(page []byte, id ID, version int64) []byte {
	page = strconv.AppendInt(append(page, idField...), int64(id), 10)
	return strconv.AppendInt(append(page, versionField...), version, 10)
}

func placeholder(id ID) Product {
	page := append(appendHead(make([]byte, 0, 64), id, 0), placeholderEnd...)
	return Product{ID: id, Body: page, Placeholder: true}
}

// ParseProduct reads the body of an HTTP answer without allocating. The
// product's Body is body itself; Catalog.Matches says whether it is right.
func ParseProduct(body []byte) (Product, bool) {
	id, rest, hasID := cutNumber(body, idField)
	version, rest, hasVersion := cutNumber(rest, versionField)
	p := Product{ID: ID(id), Version: version, Body: body, Placeholder: string(rest) == placeholderEnd}
	whole := p.Placeholder || bytes.HasPrefix(rest, []byte(descriptionField)) && bytes.HasSuffix(rest, []byte(pageEnd))
	if !hasID || !hasVersion || !whole {
		return Product{}, false
	}
	return p, true
}

func cutNumber(text []byte, field string) (n int64, rest []byte, ok bool) {
	text, ok = bytes.CutPrefix(text, []byte(field))
	end := bytes.IndexByte(text, ',')
	if !ok || end < 0 {
		return 0, nil, false
	}
	n, err := strconv.ParseInt(string(text[:end]), 10, 64)
	return n, text[end:], err == nil
}
