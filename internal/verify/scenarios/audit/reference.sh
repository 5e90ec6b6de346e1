#!/bin/sh
# Audits the reference service as if it were a user's, without the mitigations that $OFF names.
# The arguments go to cachedrill audit.
set -eu

here=$(cd "$(dirname "$0")/../../../../examples/lib" && pwd)
scenario=$(cd "$(dirname "$0")" && pwd)/reference.yaml
# shellcheck source=examples/lib/example.sh
. "$here/example.sh"

start_mariadb "$DB_SERVER_PORT"
set -- "$@" -- "$CACHEDRILL" serve "$scenario" --listen "$PORT" --redis "redis://127.0.0.1:$REDIS_PORT" \
	--db "mysql://app:\${DB_PASSWORD}@127.0.0.1:$DB_PORT/app"
for mitigation in ${OFF:-}; do
	set -- "$@" --set "mitigations.$mitigation=false"
done
"$CACHEDRILL" audit "http://127.0.0.1:$PORT/products/{key}" --ready "http://127.0.0.1:$PORT/health" \
	--redis-listen "127.0.0.1:$REDIS_PORT" --db-listen "127.0.0.1:$DB_PORT" --db "127.0.0.1:$DB_SERVER_PORT" \
	--write 'PUT /products/{key}' "$@"
