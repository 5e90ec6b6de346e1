-- The shop's tables, for a real PostgreSQL. memdb/tables.go holds the same rows.
CREATE TABLE products (
	id bigint PRIMARY KEY,
	name text NOT NULL,
	price bigint NOT NULL,
	stock bigint NOT NULL,
	deleted boolean NOT NULL
);
INSERT INTO products SELECT id, 'Product ' || id, 499 + id % 100 * 100, 100, id % 25 = 0
FROM generate_series(1, 5000) AS id;

CREATE TABLE exchange_rates (currency text PRIMARY KEY, rate double precision NOT NULL);
INSERT INTO exchange_rates VALUES
	('AUD', 1.5), ('BRL', 5.4), ('CAD', 1.4), ('CHF', 0.8), ('CNY', 7.1), ('EUR', 0.9), ('GBP', 0.75), ('INR', 88);
