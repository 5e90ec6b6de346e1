#!/bin/sh
# Sends $TOKEN through both proxies, everywhere that a service might put a person's data. privacy.sh runs it.
set -eu

# shellcheck source=examples/lib/servers.sh
. "$(dirname "$0")/../lib/servers.sh"

# Each key misses, is filled, and is then read often enough to be among the hottest.
for key in "$TOKEN" "user:$TOKEN" "user:$TOKEN@example.com:cart" "session:$TOKEN" "search/q=$TOKEN" "{$TOKEN}.7"; do
	echo "GET $key"
	echo "SET $key $TOKEN EX 60"
	echo "50 GET $key"
done >"$work/commands"
cat >>"$work/commands" <<END
HSET profile:1 $TOKEN $TOKEN
HGET profile:1 $TOKEN
SET lock:$TOKEN $TOKEN NX PX 1000
PUBLISH $TOKEN $TOKEN
EVAL "return redis.error_reply('$TOKEN')" 1 $TOKEN $TOKEN
$TOKEN $TOKEN
END
REDISCLI_AUTH=$REDIS_PASSWORD redis-cli -h 127.0.0.1 -p "$REDIS_PORT" <"$work/commands" >"$work/replies"
grep -q "^$TOKEN" "$work/replies"

hex=$(printf %s "$TOKEN" | od -An -tx1 | tr -d ' \n')

# The last statement of each fails, with an error that quotes the token.
if [ "$(basename "$EXAMPLE")" = mediawiki ]; then
	mariadb_client "$DB_PORT" --comments --force <<-END
		SELECT '$TOKEN' FROM page AS planted /* $TOKEN */ LIMIT 1;
		SELECT "$TOKEN", 'it''s \\' $TOKEN' FROM page LIMIT 1;
		SELECT 1 FROM page WHERE page_title IN ('$TOKEN', _utf8'$TOKEN', 0x$hex);
		UPDATE page SET page_len = 0 -- $TOKEN
			WHERE page_title = '$TOKEN' # $TOKEN
		;
		SET @name = '$TOKEN';
		SELECT 1 FROM page WHERE '$TOKEN' '$TOKEN' AND AND;
	END
else
	postgres_client "$DB_PORT" --set ON_ERROR_STOP=0 <<-END
		SELECT '$TOKEN' FROM products AS planted /* /* */ $TOKEN */ LIMIT 1;
		SELECT \$tag\$ $TOKEN \$tag\$, E'it''s \\' $TOKEN' FROM products LIMIT 1;
		UPDATE products SET name = '' -- $TOKEN
			WHERE name = '$TOKEN';
		SET application_name = $TOKEN;
		SELECT 1 FROM products WHERE id = '$TOKEN';
	END
fi >"$work/rows" 2>&1 || true
grep -q "^$TOKEN" "$work/rows"
