// Package catalog is the products that the reference service sells: their IDs, their pages, and the
// errors that are facts about them.
//
// A page is a pure function of a product's ID and version. The database therefore stores only those two
// numbers, and a load test can check every byte of an answer (ParseProduct, then Catalog.Matches) without
// asking the database.
package catalog

import (
	"bytes"
	"iter"
	"strings"

	"github.com/cachedrill/cachedrill/internal/splitmix"
	"github.com/cachedrill/cachedrill/units"
)

// Data describes the catalogue.
type Data struct {
	Products  units.Count `yaml:"products" default:"100k" min:"1" max:"4000M" scale:"true" doc:"How many products exist. IDs are 1..products, most popular first. A run takes up to 10M; more are for plan."`
	ValueSize units.Size  `yaml:"value_size" default:"512B" min:"64B" max:"16MiB" doc:"The size of a product's page."`
}

// A Catalog renders the page of any product at any version.
type Catalog struct {
	products ID
	pageSize int
	text     []byte // each description is a slice of this
}

const (
	// textOffsets is how many places in the text a description can start at.
	textOffsets = 1 << 16
	// vocabulary makes pages that compress about as well as prose.
	vocabulary = `a and with for in of the to light heavy soft firm warm cool slim wide steel cotton leather oak
		glass wool linen copper ceramic bamboo red blue green black white grey amber kettle jacket lamp chair
		boots watch blanket speaker knife bottle backpack desk folds charges lasts fits keeps washes travels
		stacks daily outdoor compact classic modern sturdy quiet portable waterproof handmade guaranteed`
)

// New returns the catalogue that d describes.
func New(d Data) *Catalog {
	c := &Catalog{products: ID(d.Products), pageSize: int(d.ValueSize)}
	words := strings.Fields(vocabulary)
	for i := uint64(0); len(c.text) < textOffsets+c.pageSize; i++ {
		word := words[splitmix.Hash(i)%uint64(len(words))]
		c.text = append(c.text, word+" "...)
	}
	return c
}

// Has reports whether the product exists before any write.
func (c *Catalog) Has(id ID) bool { return id >= 1 && id <= c.products }

// Top yields the IDs of the n most popular products, or of all if there are fewer.
func (c *Catalog) Top(n units.Count) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := ID(1); id <= min(ID(n), c.products); id++ {
			if !yield(id) {
				return
			}
		}
	}
}

// Product renders one version of a product.
func (c *Catalog) Product(id ID, version int64) Product {
	page := appendHead(make([]byte, 0, c.pageSize), id, version, descriptionField)
	page = append(page, c.description(id, version, len(page))...)
	return Product{ID: id, Version: version, Body: append(page, pageEnd...)}
}

// Matches reports whether p's body is exactly that of its ID and version. It does not allocate.
func (c *Catalog) Matches(p Product) bool {
	var buffer [longestHead]byte
	head := appendHead(buffer[:0], p.ID, p.Version, descriptionField)
	rest, hasHead := bytes.CutPrefix(p.Body, head)
	rest, hasEnd := bytes.CutSuffix(rest, []byte(pageEnd))
	return hasHead && hasEnd && bytes.Equal(rest, c.description(p.ID, p.Version, len(head)))
}

// description returns the text that fills a page after a head of the given length.
func (c *Catalog) description(id ID, version int64, headSize int) []byte {
	offset := splitmix.Hash(uint64(id)^uint64(version)<<idBits) % textOffsets
	size := max(0, c.pageSize-headSize-len(pageEnd))
	return c.text[offset:][:size]
}
