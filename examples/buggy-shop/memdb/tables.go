package memdb

import (
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cachedrill/cachedrill/examples/buggy-shop/shop"
)

// The rows are those of schema.sql.
const (
	// Products is the highest ID. The lowest is 1.
	Products = 5000
	// DeletedEvery divides the ID of each deleted product.
	DeletedEvery = 25

	initialStock = 100
)

// A row has a value for each column, of a type that pgtype can encode.
type row []any

type column struct {
	name string
	oid  uint32
}

// A statement is one of the shop's.
type statement struct {
	command string // as in PostgreSQL's command tag
	takesID bool
	columns []column
	run     func(t *tables, id int64) []row
}

var productColumns = []column{
	{"id", pgtype.Int8OID}, {"name", pgtype.TextOID}, {"price", pgtype.Int8OID}, {"stock", pgtype.Int8OID},
}

var statements = map[string]statement{
	shop.SelectProduct: {command: "SELECT", takesID: true, columns: productColumns, run: (*tables).product},
	shop.UpdateStock:   {command: "UPDATE", takesID: true, columns: productColumns, run: (*tables).restock},
	shop.SelectIDs:     {command: "SELECT", columns: productColumns[:1], run: (*tables).ids},
	shop.SelectRates: {
		command: "SELECT",
		columns: []column{{"currency", pgtype.TextOID}, {"rate", pgtype.Float8OID}},
		run:     (*tables).rates,
	},
}

// tables holds what changes. All of a product but its stock follows from its ID.
type tables struct {
	queries   atomic.Int64
	restocked [Products + 1]atomic.Int64
}

func exists(id int64) bool { return id >= 1 && id <= Products && id%DeletedEvery != 0 }

func productRow(id, restocked int64) row {
	return row{id, "Product " + strconv.FormatInt(id, 10), 499 + id%100*100, initialStock + restocked}
}

func (t *tables) product(id int64) []row {
	if !exists(id) {
		return nil
	}
	return []row{productRow(id, t.restocked[id].Load())}
}

func (t *tables) restock(id int64) []row {
	if !exists(id) {
		return nil
	}
	return []row{productRow(id, t.restocked[id].Add(1))}
}

func (*tables) ids(int64) []row {
	rows := make([]row, Products)
	for i := range rows {
		rows[i] = row{int64(i + 1)}
	}
	return rows
}

func (*tables) rates(int64) []row {
	return []row{
		{"AUD", 1.5}, {"BRL", 5.4}, {"CAD", 1.4}, {"CHF", 0.8}, {"CNY", 7.1}, {"EUR", 0.9}, {"GBP", 0.75}, {"INR", 88.0},
	}
}
