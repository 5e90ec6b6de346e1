#!/bin/sh
# Drills the reference service as if it were a user's: behind the proxies, and with its counters unread.
set -eu

here=$(cd "$(dirname "$0")/../../../../examples/lib" && pwd)
scenario=$(cd "$(dirname "$0")" && pwd)/reference.yaml
# shellcheck source=examples/lib/example.sh
. "$here/example.sh"

start_mariadb "$DB_SERVER_PORT"
# The service's own settings go to cachedrill serve, and the rest to the drill.
grep -Ev '^(data|database|cache):' "$scenario" >"$work/drill.yaml"
cat >>"$work/drill.yaml" <<END
target:
  url: "http://127.0.0.1:$PORT/products/{key}"
  ready: "http://127.0.0.1:$PORT/health"
  command: ["$CACHEDRILL", serve, "$scenario", --listen, "$PORT", --redis, "redis://127.0.0.1:$REDIS_PORT",
    --db, "mysql://app:\${DB_PASSWORD}@127.0.0.1:$DB_PORT/app"]
END
"$DRILL" "$work/drill.yaml" "$@"
