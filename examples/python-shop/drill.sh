#!/bin/sh
# Starts a throwaway Redis and MariaDB on loopback, drills the shop, and removes
# them. Its arguments go to cachedrill run. CACHEDRILL and PYTHON name the programs.
set -eu

PATH=$PATH:/usr/sbin
here=$(dirname "$0")
export PYTHON="${PYTHON:-/usr/bin/python3}"
for program in "${CACHEDRILL:=cachedrill}" "$PYTHON" redis-server mariadbd; do
	command -v "$program" >/dev/null || { echo "$0: $program is not installed" >&2 && exit 2; }
done
"$PYTHON" -c 'import pymysql, redis' || { echo "$0: install python3-redis and python3-pymysql" >&2 && exit 2; }
for port in 18379 18306; do
	"$PYTHON" -c "import socket; socket.create_server(('127.0.0.1', $port))" 2>/dev/null ||
		{ echo "$0: port $port is in use" >&2 && exit 2; }
done

secret() { "$PYTHON" -c 'import secrets; print(secrets.token_hex(12))'; }
export SHOP_TOKEN="${SHOP_TOKEN:-$(secret)}" REDIS_PASSWORD="${REDIS_PASSWORD:-$(secret)}" DB_PASSWORD="${DB_PASSWORD:-$(secret)}"

work=$(mktemp -d)
servers=
trap 'kill -KILL $servers 2>/dev/null || true; wait; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

# ready LOG COMMAND... waits until a server answers the command.
ready() {
	log=$1
	shift
	for _ in $(seq 300); do
		"$@" >/dev/null 2>&1 && return
		sleep 0.1
	done
	echo "$0: a server did not start:" >&2
	tail "$log" >&2
	exit 3
}

echo "requirepass $REDIS_PASSWORD" >"$work/redis.conf"
redis-server "$work/redis.conf" --bind 127.0.0.1 --port 18379 --save '' --dir "$work" >"$work/redis.log" &
servers=$!

{
	echo "CREATE DATABASE shop;"
	echo "CREATE TABLE shop.products (sku VARCHAR(20) PRIMARY KEY, name TEXT, cents INT);"
	awk '{ printf "INSERT INTO shop.products VALUES (\"%s\", \"Product %d\", %d);\n", $1, NR, 499 + 25 * NR }' "$here/skus.txt"
	echo "GRANT SELECT ON shop.* TO shop@'127.0.0.1' IDENTIFIED BY '$DB_PASSWORD';"
} >"$work/shop.sql"
database() {
	program=$1
	shift
	exec "$program" --no-defaults --datadir="$work/db" --user="$(id -un)" --skip-name-resolve \
		--innodb-log-file-size=4M --innodb-flush-method=nosync --innodb-doublewrite=0 "$@" >>"$work/db.log" 2>&1
}
(database mariadb-install-db --skip-test-db) || { tail "$work/db.log" >&2 && exit 3; }
database mariadbd --bind-address=127.0.0.1 --port=18306 --socket=socket --init-file="$work/shop.sql" &
servers="$servers $!"

ready "$work/redis.log" env REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli -e -h 127.0.0.1 -p 18379 ping
ready "$work/db.log" env MYSQL_PWD="$DB_PASSWORD" mariadb --no-defaults -h 127.0.0.1 -P 18306 -u shop -e 'SELECT 1' shop

"$CACHEDRILL" run "$here/shop.yaml" --allow-expire "$@"
