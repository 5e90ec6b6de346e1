-- The shop of the django and go-cache examples, for PostgreSQL: 1,000 products and 60,000 orders of five lines.
-- Sales fall off with the product's ID, so the best-seller's "also bought" list is the dearest to work out.
CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL);
INSERT INTO products SELECT id, 'Product ' || id FROM generate_series(1, 1000) AS id;

SELECT setseed(0);
CREATE TABLE order_lines AS
SELECT line AS id, line / 5 AS order_id, floor(1001 ^ random())::integer AS product_id
FROM generate_series(0, 299999) AS line;
CREATE INDEX ON order_lines (order_id, product_id);
CREATE INDEX ON order_lines (product_id, order_id);
VACUUM ANALYZE products, order_lines;
