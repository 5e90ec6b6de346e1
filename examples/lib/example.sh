# shellcheck shell=sh
# What the drill.sh of mediawiki, django and go-cache share. Each sets $here, and a default for BASE_PORT,
# before it sources this file, and is then used in these ways:
#
#   drill.sh [SCENARIO.yaml] [cachedrill run arguments]
#   drill.sh audit [cachedrill audit arguments]
#   drill.sh -- COMMAND...      sets up once, for a command that runs "$DRILL" SCENARIO.yaml many times
: "${here:?}" "${BASE_PORT:?}"

# shellcheck source=examples/lib/servers.sh
. "$here/../lib/servers.sh"

export PORT="$BASE_PORT"
export REDIS_PORT=$((BASE_PORT + 1)) # the proxy
export DB_PORT=$((BASE_PORT + 2))    # the proxy
export DB_SERVER_PORT=$((BASE_PORT + 3))
export DB_PASSWORD="${DB_PASSWORD:-$(new_password)}"
export CACHEDRILL="${CACHEDRILL:-cachedrill}"
export DRILL="$here/../lib/run.sh" SERVE="$here/serve.sh" EXAMPLE="$here" EXAMPLE_DATA="$work"

need_programs "$CACHEDRILL"
need_free_ports "$PORT" "$REDIS_PORT" "$DB_PORT"

# audit_service PATH ARGUMENT... audits the pages at PATH, which holds {key}.
audit_service() {
	url=http://127.0.0.1:$PORT$1
	shift
	"$CACHEDRILL" audit "$url" --redis-listen "127.0.0.1:$REDIS_PORT" \
		--db-listen "127.0.0.1:$DB_PORT" --db "127.0.0.1:$DB_SERVER_PORT" "$@" -- "$SERVE"
}

# drill takes the arguments of drill.sh, once the service is set up and the script has defined audit.
drill() {
	case ${1:-} in
	--)
		shift
		"$@"
		;;
	audit)
		shift
		audit "$@"
		;;
	*.yaml | *.yml) "$DRILL" "$@" ;;
	*) "$DRILL" "$here/drill.yaml" "$@" ;;
	esac
}
