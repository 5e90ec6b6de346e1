#!/bin/sh
# Compares the hits, misses and queries that cachedrill read on the wire with the servers' own counters.
# It prints a table, and fails if any differs by more than 0.1%. Needs jq.
#
#   examples/django/drill.sh -- examples/checks/accuracy.sh [SECONDS]
set -eu

checks=$(dirname "$0")
# shellcheck source=examples/checks/setup.sh
. "$checks/setup.sh"
seconds=${1:-60}

redis_counter() {
	redis_client "$REDIS_SERVER_PORT" info stats | tr -d '\r' | sed -n "s/^$1://p"
}

# selects prints the number of SELECT statements that the database has run.
selects() {
	if [ "$service" = mediawiki ]; then
		echo "SHOW GLOBAL STATUS LIKE 'Com_select'" | mariadb_client "$DB_SERVER_PORT" | cut -f2
	else
		postgres_client "$DB_SERVER_PORT" <<-END
			SET pg_stat_statements.track = none;
			SET client_min_messages = warning;
			CREATE EXTENSION IF NOT EXISTS pg_stat_statements;
			SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query ~* '^\s*select';
		END
	fi
}

case $service in
mediawiki) rate=6 keys='{zipf: 1, offset: 1, top: 99}' ;;
*) rate=100 keys='{zipf: 1, offset: 10, top: 990}' ;;
esac

# The servers count from start to stop and the wire from t=0 to the end, so all the work must lie within
# both: there is no settle period, and the run outlasts the load by more than a request's timeout.
# A request that timed out may still be at work, so a slow machine gets a second try with more time.
for timeout in 2 30; do
	rm -rf "$work/result"
	redis_client "$REDIS_SERVER_PORT" flushall >/dev/null
	redis_client "$REDIS_SERVER_PORT" config resetstat >/dev/null
	selects_before=$(selects)
	check_drill --set "duration=$((seconds + timeout + 1))s" --set "timeout=${timeout}s" --set 'faults=[]' \
		--set "traffic={present: {rate: $rate, until: ${seconds}s, keys: $keys},
			absent: {rate: $((rate / 5)), until: ${seconds}s, keys: {absent: 50}}}"
	selects_after=$(selects)
	if jq --exit-status '.variants[0].summary.timed_out == 0' "$work/result/result.json" >/dev/null; then
		break
	fi
done

jq --raw-output --from-file "$checks/accuracy.jq" --arg service "$service" \
	--argjson hits "$(redis_counter keyspace_hits)" --argjson misses "$(redis_counter keyspace_misses)" \
	--argjson selects $((selects_after - selects_before)) "$work/result/result.json"
