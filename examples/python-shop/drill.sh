#!/bin/sh
# Starts a throwaway Redis and MariaDB on loopback, drills the shop, and removes
# them. Its arguments go to cachedrill run. CACHEDRILL and PYTHON name the programs.
set -eu

here=$(dirname "$0")
# shellcheck source=examples/lib/servers.sh
. "$here/../lib/servers.sh"

export PYTHON="${PYTHON:-/usr/bin/python3}"
need_programs "${CACHEDRILL:=cachedrill}" "$PYTHON"
"$PYTHON" -c 'import pymysql, redis' || refuse "install python3-redis and python3-pymysql"

export SHOP_TOKEN="${SHOP_TOKEN:-$(new_password)}"
export REDIS_PASSWORD="${REDIS_PASSWORD:-$(new_password)}"
export DB_PASSWORD="${DB_PASSWORD:-$(new_password)}"

start_redis 18379
start_mariadb 18306
{
	echo "CREATE TABLE products (sku VARCHAR(20) PRIMARY KEY, name TEXT, cents INT);"
	awk '{ printf "INSERT INTO products VALUES (\"%s\", \"Product %d\", %d);\n", $1, NR, 499 + 25 * NR }' "$here/skus.txt"
} | mariadb_client 18306

"$CACHEDRILL" run "$here/shop.yaml" --allow-expire "$@"
