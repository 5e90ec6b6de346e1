#!/bin/sh
# run.sh SCENARIO.yaml [arguments] is cachedrill run, with the scenario moved to the ports that follow BASE_PORT.
exec "$CACHEDRILL" run \
	--set "target.env.REDIS_PORT='$REDIS_PORT'" \
	--set "target.env.DB_PORT='$DB_PORT'" \
	--set "proxies.redis.listen=127.0.0.1:$REDIS_PORT" \
	--set "proxies.database.listen=127.0.0.1:$DB_PORT" \
	--set "proxies.database.upstream=127.0.0.1:$DB_SERVER_PORT" \
	"$@"
