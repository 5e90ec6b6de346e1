#!/bin/sh
# Installs Debian's MediaWiki on a throwaway MariaDB, drills it, and removes it. See docs/examples.md.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
: "${BASE_PORT:=18100}"
# shellcheck source=examples/lib/example.sh
. "$here/../lib/example.sh"

export MEDIAWIKI="${MEDIAWIKI:-/usr/share/mediawiki}"
need_programs php
[ -f "$MEDIAWIKI/index.php" ] || refuse "install mediawiki"
php -r 'exit(extension_loaded("redis") ? 0 : 1);' || refuse "install php-redis"

start_mariadb "$DB_SERVER_PORT"

# MW_CONFIG_FILE keeps MediaWiki away from the settings of any wiki that this machine has.
echo "$DB_PASSWORD" >"$work/db-password"
new_password >"$work/admin-password"
quietly "installing MediaWiki" env MW_CONFIG_FILE="$work/LocalSettings.php" \
	php "$MEDIAWIKI/maintenance/install.php" --confpath "$work" --skins Vector \
	--server "http://127.0.0.1:$PORT" --scriptpath '' --passfile "$work/admin-password" \
	--dbserver "127.0.0.1:$DB_SERVER_PORT" --dbname app --dbuser app --dbpassfile "$work/db-password" Drill Admin

export MW_CONFIG_FILE="$here/settings.php"
php "$here/pages.php" >"$work/pages.xml"
quietly "importing the pages" php "$MEDIAWIKI/maintenance/importDump.php" --no-updates "$work/pages.xml"

# The write is an anonymous edit, for which MediaWiki's token is always "+\".
audit() {
	audit_service '/index.php?title=Page_{key}' --ids 100 --write 'POST /api.php' \
		--write-body 'action=edit&format=json&title=Page_{key}&appendtext=Edited&token=%2B%5C' "$@"
}

drill "$@"
