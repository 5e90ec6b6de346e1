#!/bin/sh
# Plants a token in keys, values, SQL and both passwords, drills the example, and fails if the token
# is in any file of the result or in what was printed. Needs jq and python3.
#
#   DB_PASSWORD=TOKEN examples/django/drill.sh -- examples/checks/privacy.sh
#
# The token is the database's password, which is chosen at set-up. The scenario never names it, so
# cachedrill cannot be hiding it merely as one of its own settings.
set -eu

export TOKEN="$DB_PASSWORD" REDIS_PASSWORD="$DB_PASSWORD"
checks=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=examples/checks/setup.sh
. "$checks/setup.sh"
need_programs python3

# The service's own data: it reaches SQL results and cached values and, as MediaWiki's links, keys and literals.
if [ "$service" = mediawiki ]; then
	echo "UPDATE text SET old_text = CONCAT(old_text, ' [[User:$TOKEN]] {{$TOKEN}}') WHERE old_text LIKE '{{Infobox%'" |
		mariadb_client "$DB_SERVER_PORT"
else
	echo "UPDATE products SET name = name || ' $TOKEN'" | postgres_client "$DB_SERVER_PORT"
fi

check_drill --set duration=4s --set timeout=20s --set 'traffic={readers: {rate: 5, keys: {ids: [2, 3]}}}' \
	--set "faults=[{at: 1s, kind: exec, run: ['$checks/plant.sh']}]"

# Finding nothing counts only if the proxies read the planted traffic, and the search can find a token.
jq --exit-status '.variants[0] | (.cache.patterns | map(.hits) | add >= 300)
	and (.database.statements | any(.text | test("planted")))' "$work/result/result.json" >/dev/null ||
	{ echo "$0: the planted traffic was not read" >&2 && exit 1; }
echo "a $TOKEN" | gzip | base64 -w 0 >"$work/control"
if python3 "$checks/find_token.py" "$work/control" >/dev/null; then
	echo "$0: the search missed a token that is there" >&2
	exit 1
fi

python3 "$checks/find_token.py" "$work/terminal" "$work/result"
