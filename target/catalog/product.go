package catalog

import (
	"bytes"
	"errors"
	"strconv"
)

// An ID names a product. Valid IDs are 1..MaxID.
type ID int64

const (
	idBits = 40
	// MaxID is the highest ID that a product can have.
	MaxID ID = 1<<idBits - 1
)

// Valid reports whether a product could have the ID.
func (id ID) Valid() bool { return id >= 1 && id <= MaxID }

// A Product is one version of a product's page. Versions start at 1.
type Product struct {
	ID      ID
	Version int64
	// Body is the page as JSON. Caches share it, so it must not be changed.
	Body []byte
	// Placeholder marks a page that stands in for one that could not be had.
	Placeholder bool
	Origin      Origin
}

// An Origin tells a current product from a copy that may be out of date, which must not be cached.
type Origin uint8

// The origins of a product.
const (
	Current Origin = iota
	StaleCopy
	SnapshotCopy
)

var (
	// ErrNotFound says that the product does not exist. It is never used for "could not find out".
	ErrNotFound = errors.New("no such product")
	// ErrInvalidID refuses a write to an ID outside 1..MaxID.
	ErrInvalidID = errors.New("a product's ID is between 1 and 2^40-1")
)

// Answered reports whether a read that ended with err got an answer: the product, or that there is none.
func Answered(err error) bool { return err == nil || errors.Is(err, ErrNotFound) }

// A page is {"id":7,"version":3,"description":"..."}, or {"id":7,"version":0,"placeholder":true}.
const (
	idField          = `{"id":`
	versionField     = `,"version":`
	descriptionField = `,"description":"`
	pageEnd          = `"}`
	placeholderEnd   = `,"placeholder":true}`
	longestHead      = 80
)

// appendHead appends a page's ID and version, and then the text that follows them.
func appendHead(page []byte, id ID, version int64, then string) []byte {
	page = strconv.AppendInt(append(page, idField...), int64(id), 10)
	page = strconv.AppendInt(append(page, versionField...), version, 10)
	return append(page, then...)
}

// Placeholder returns a page that says only which product it stands in for.
func Placeholder(id ID) Product {
	page := appendHead(make([]byte, 0, longestHead), id, 0, placeholderEnd)
	return Product{ID: id, Body: page, Placeholder: true}
}

// ParseProduct reads the body of an HTTP answer without allocating. The
// product's Body is body itself; Catalog.Matches says whether it is right.
func ParseProduct(body []byte) (Product, bool) {
	id, rest, hasID := cutNumber(body, idField)
	version, rest, hasVersion := cutNumber(rest, versionField)
	isPlaceholder := string(rest) == placeholderEnd
	hasDescription := bytes.HasPrefix(rest, []byte(descriptionField)) && bytes.HasSuffix(rest, []byte(pageEnd))
	if hasID && hasVersion && (isPlaceholder || hasDescription) {
		return Product{ID: ID(id), Version: version, Body: body, Placeholder: isPlaceholder}, true
	}
	return Product{}, false
}

// cutNumber reads the field and its number from the start of text, up to the next comma.
func cutNumber(text []byte, field string) (n int64, rest []byte, ok bool) {
	text, ok = bytes.CutPrefix(text, []byte(field))
	end := bytes.IndexByte(text, ',')
	if !ok || end < 0 {
		return 0, nil, false
	}
	n, err := strconv.ParseInt(string(text[:end]), 10, 64)
	return n, text[end:], err == nil
}
