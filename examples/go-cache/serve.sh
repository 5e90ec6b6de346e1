#!/bin/sh
# Serves the shop that drill.sh built.
export DATABASE_URL="postgres://app@127.0.0.1:$DB_PORT/postgres?pool_max_conns=${WORKERS:-16}"
export PGPASSWORD="$DB_PASSWORD"
exec "$EXAMPLE_DATA/shop" -listen "127.0.0.1:$PORT" -redis "127.0.0.1:$REDIS_PORT" -ttl "${CACHE_TTL:-3600}s"
