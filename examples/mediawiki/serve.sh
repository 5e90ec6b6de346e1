#!/bin/sh
# Serves the wiki that drill.sh installed. The server's workers share one cache of compiled PHP.
export PHP_CLI_SERVER_WORKERS="${WORKERS:-16}"
exec php -d opcache.enable_cli=1 -d opcache.validate_timestamps=0 -q -S "127.0.0.1:$PORT" -t "$MEDIAWIKI"
