package shop

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

// The shop's statements, on the tables of schema.sql.
const (
	SelectIDs     = "SELECT id FROM products"
	SelectRates   = "SELECT currency, rate FROM exchange_rates"
	SelectProduct = "SELECT id, name, price, stock FROM products WHERE id = $1 AND NOT deleted"
	UpdateStock   = "UPDATE products SET stock = stock + 1 WHERE id = $1 AND NOT deleted " +
		"RETURNING id, name, price, stock"
)

const (
	poolSize = 16
	// maxQueries counts those that run and those that wait for a connection.
	maxQueries = 3 * poolSize
)

var (
	errNotFound = errors.New("no such product")
	errBusy     = errors.New("too many queries are waiting for the database")
)

type product struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Price int64  `json:"price"` // in US cents
	Stock int64  `json:"stock"`
}

type database struct {
	pool *pgxpool.Pool
	// bulkhead refuses queries beyond maxQueries, so that no backlog builds up. Without it, they all wait.
	bulkhead *semaphore.Weighted
}

// openDatabase makes no connection. The pool dials when it needs one.
func openDatabase(url string, bugs Bugs) (*database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = poolSize
	if bugs.Has(DBFlood) {
		config.MaxConns = 500 // raised until requests stopped waiting for connections
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	db := &database{pool: pool}
	if !bugs.Has(DBFlood) && !bugs.Has(DBSlow) {
		db.bulkhead = semaphore.NewWeighted(maxQueries)
	}
	return db, nil
}

func (d *database) product(ctx context.Context, id int64) (product, error) {
	return d.queryProduct(ctx, SelectProduct, id)
}

func (d *database) restock(ctx context.Context, id int64) (product, error) {
	return d.queryProduct(ctx, UpdateStock, id)
}

func (d *database) queryProduct(ctx context.Context, statement string, id int64) (product, error) {
	if d.bulkhead != nil {
		if !d.bulkhead.TryAcquire(1) {
			return product{}, errBusy
		}
		defer d.bulkhead.Release(1)
	}
	var found product
	err := d.pool.QueryRow(ctx, statement, id).Scan(&found.ID, &found.Name, &found.Price, &found.Stock)
	if errors.Is(err, pgx.ErrNoRows) {
		return product{}, errNotFound
	}
	return found, err
}

func (d *database) productIDs(ctx context.Context) (map[int64]bool, error) {
	rows, err := d.pool.Query(ctx, SelectIDs)
	if err != nil {
		return nil, err
	}
	ids := map[int64]bool{}
	var id int64
	_, err = pgx.ForEachRow(rows, []any{&id}, func() error {
		ids[id] = true
		return nil
	})
	return ids, err
}

func (d *database) exchangeRates(ctx context.Context) (map[string]float64, error) {
	rows, err := d.pool.Query(ctx, SelectRates)
	if err != nil {
		return nil, err
	}
	rates := map[string]float64{}
	var currency string
	var rate float64
	_, err = pgx.ForEachRow(rows, []any{&currency, &rate}, func() error {
		rates[currency] = rate
		return nil
	})
	return rates, err
}
