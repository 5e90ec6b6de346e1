#!/bin/sh
# Drills a Django shop on a throwaway PostgreSQL, and removes it. See docs/examples.md.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
: "${BASE_PORT:=18110}"
# shellcheck source=examples/lib/example.sh
. "$here/../lib/example.sh"

export PYTHON="${PYTHON:-/usr/bin/python3}"
need_programs "$PYTHON"
"$PYTHON" -c 'import django, django_redis, gunicorn, psycopg2' ||
	refuse "install python3-django, python3-django-redis, python3-gunicorn and python3-psycopg2"

start_postgres "$DB_SERVER_PORT"
quietly "loading the catalog" postgres_client "$DB_SERVER_PORT" -f "$here/../lib/catalog.sql"

audit() {
	audit_service '/products/{key}' --ids 1000 "$@"
}

drill "$@"
