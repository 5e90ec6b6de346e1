package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/cachedrill/cachedrill/target/catalog"
)

// With Settings.CPU, a read makes the server do the work of a shop's product page: it joins the product
// to its details, brand and category, and sums up its SKUs and reviews. An absent ID is cheaper, as it is in
// production: the server parses the same statement, and stops at the first table.
//
// The service still renders the page from the version alone, so that every byte of an answer can be
// checked. A product that a write has inserted has no rows in the other tables, hence the outer joins.
const pageQuery = `SELECT p.version, d.title, d.description, b.name, c.name,
 (SELECT MIN(price) FROM {table}_skus s WHERE s.product_id = p.id AND s.stock > 0),
 (SELECT AVG(stars) FROM {table}_reviews r WHERE r.product_id = p.id)
FROM {table} p
LEFT JOIN {table}_details d ON d.id = p.id
LEFT JOIN {table}_brands b ON b.id = d.brand_id
LEFT JOIN {table}_categories c ON c.id = d.category_id
WHERE p.id = %d`

// pageTables make and fill the other five tables from the products: 3 SKUs and 5 reviews each.
var pageTables = []struct{ name, columns, rows string }{
	{
		"{table}_details",
		"id BIGINT PRIMARY KEY, brand_id INT, category_id INT, title VARCHAR(80), description VARCHAR(400)",
		"SELECT id, id % 1000 + 1, id % 100 + 1, 'A product', '" + strings.Repeat("Some words. ", 20) + "' FROM {table}",
	},
	{"{table}_brands", "id INT PRIMARY KEY, name VARCHAR(80)", "SELECT DISTINCT brand_id, 'A brand' FROM {table}_details"},
	{
		"{table}_categories", "id INT PRIMARY KEY, name VARCHAR(80)",
		"SELECT DISTINCT category_id, 'A category' FROM {table}_details",
	},
	{
		"{table}_skus", "product_id BIGINT, n INT, price INT, stock INT, PRIMARY KEY (product_id, n)",
		"SELECT id, n, 500 + id * n % 9000, (id + n) % 7 FROM {table} " +
			"CROSS JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3) numbers",
	},
	{
		"{table}_reviews", "product_id BIGINT, n INT, stars INT, PRIMARY KEY (product_id, n)",
		"SELECT id, n, id * n % 5 + 1 FROM {table} " +
			"CROSS JOIN (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5) numbers",
	},
}

// LoadPages makes anew the tables that a read joins under Settings.CPU. It comes after Load.
func LoadPages(ctx context.Context, at Location) error {
	return withTables(at, "load the product pages of", func(t *tables) error {
		for _, table := range pageTables {
			name := t.named(table.name)
			err := t.exec(ctx, "DROP TABLE IF EXISTS "+name, "CREATE TABLE "+name+" ("+table.columns+")",
				"INSERT INTO "+name+" "+t.named(table.rows))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tables) named(statement string) string {
	return strings.ReplaceAll(statement, "{table}", t.products)
}

// pageVersion is version, by way of the whole page.
func (t *tables) pageVersion(ctx context.Context, id catalog.ID) (version int64, err error) {
	var unused any
	row := t.conns.QueryRowContext(ctx, fmt.Sprintf(t.named(pageQuery), id))
	err = row.Scan(&version, &unused, &unused, &unused, &unused, &unused, &unused)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, catalog.ErrNotFound
	}
	return version, err
}
