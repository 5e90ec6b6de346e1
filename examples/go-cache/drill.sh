#!/bin/sh
# Builds a Go shop, drills it on a throwaway PostgreSQL, and removes both. See docs/examples.md.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
: "${BASE_PORT:=18120}"
# shellcheck source=examples/lib/example.sh
. "$here/../lib/example.sh"

need_programs go
quietly "building the shop" go build -C "$here" -buildvcs=false -o "$work/shop" .

start_postgres "$DB_SERVER_PORT"
quietly "loading the catalog" postgres_client "$DB_SERVER_PORT" -f "$here/../lib/catalog.sql"

audit() {
	audit_service '/products/{key}' --ids 1000 --write PUT --write-body 'name=Renamed' "$@"
}

drill "$@"
