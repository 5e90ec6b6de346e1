package target

import (
	"bytes"
	"strings"
)

// A Catalog knows the page of every product at every version. The database
// holds IDs and versions, and pages are rendered from those, so an answer can
// be checked without asking the database.
type Catalog struct {
	products ID
	size     int
	text     []byte // each description is a window on this
}

const (
	windows = 1 << 16
	// vocabulary makes pages that compress about as well as prose.
	vocabulary = `a and with for in of the to light heavy soft firm warm cool slim wide steel cotton leather oak
		glass wool linen copper ceramic bamboo red blue green black white grey amber kettle jacket lamp chair
		boots watch blanket speaker knife bottle backpack desk folds charges lasts fits keeps washes travels
		stacks daily outdoor compact classic modern sturdy quiet portable waterproof handmade guaranteed`
)

// NewCatalog returns the catalogue that d describes.
func NewCatalog(d Data) *Catalog {
	c := &Catalog{products: ID(d.Products), size: int(d.ValueSize)}
	words := strings.Fields(vocabulary)
	for i := uint64(0); len(c.text) < windows+c.size; i++ {
		c.text = append(append(c.text, words[mix(i)%uint64(len(words))]...), ' ')
	}
	return c
}

// Has reports whether the product exists before any write.
func (c *Catalog) Has(id ID) bool { return id >= 1 && id <= c.products }

// Product renders one version of a product.
func (c *Catalog) Product(id ID, version int64) Product {
	page := append(appendHead(make([]byte, 0, c.size), id, version), descriptionField...)
	page = append(append(page, c.description(id, version, len(page))...), pageEnd...)
	return Product{ID: id, Version: version, Body: page}
}

// Matches reports whether p's body is exactly that of its ID and version.
func (c *Catalog) Matches(p Product) bool {
	var room [80]byte
	head := append(appendHead(room[:0], p.ID, p.Version), descriptionField...)
	rest, hasHead := bytes.CutPrefix(p.Body, head)
	rest, hasEnd := bytes.CutSuffix(rest, []byte(pageEnd))
	return hasHead && hasEnd && bytes.Equal(rest, c.description(p.ID, p.Version, len(head)))
}

func (c *Catalog) description(id ID, version int64, head int) []byte {
	from := mix(uint64(id)^uint64(version)<<40) % windows
	return c.text[from:][:max(0, c.size-head-len(pageEnd))]
}
