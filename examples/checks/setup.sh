# shellcheck shell=sh
# What the checks share: a Redis of their own, with a password, behind the example's proxy.
: "${checks:?}" "${EXAMPLE:?run this as examples/NAME/drill.sh -- $0}"

# shellcheck source=examples/lib/servers.sh
. "$checks/../lib/servers.sh"
need_programs jq

service=$(basename "$EXAMPLE")
export REDIS_SERVER_PORT=$((${PORT:?} + 4))
export REDIS_PASSWORD="${REDIS_PASSWORD:-$(new_password)}"
start_redis "$REDIS_SERVER_PORT"

# check_drill ARGUMENT... runs the example from a cold start, with no expectations. It leaves the
# result in $work/result, and what was printed in $work/terminal.
check_drill() {
	"$DRILL" "$EXAMPLE/drill.yaml" --out "$work/result" --set "proxies.redis.upstream=127.0.0.1:$REDIS_SERVER_PORT" \
		--set settle=0s --set 'phases={all: 0s}' --set 'expect=[]' --set max_lag=2s "$@" >"$work/terminal" 2>&1 && return
	cat "$work/terminal" >&2
	echo "$0: the drill of $service did not run to its end" >&2
	exit 1
}
