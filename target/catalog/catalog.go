// Package catalog is the products of the reference service.
package catalog

import "github.com/cachedrill/cachedrill/target"

// These are moving here from package target.
type (
	ID      = target.ID
	Product = target.Product
	Catalog = target.Catalog
	Data    = target.Data
)

// MaxID is the highest ID that a product can have.
const MaxID = target.MaxID

// These are moving here from package target.
var (
	New          = target.NewCatalog
	ParseProduct = target.ParseProduct
	ErrNotFound  = target.ErrNotFound
)
