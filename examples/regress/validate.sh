#!/bin/sh
# Measures how often cachedrill compare is right on this machine.
#
#   examples/regress/validate.sh DIR [SEED [TRIALS [FLAG...]]]
#
# Makes TRIALS trials (20), each on five seeds of its own from SEED (1) on, and
# keeps their records in DIR. The flags go to cachedrill run. It then compares
# every trial in DIR and prints the table, so a TRIALS of 0 only compares again.
#
# Needs Go, redis-server and jq. CACHEDRILL names the program; by default it is
# built from this checkout. PORT (18480) and REDIS_PORT (18481) may be set.
set -eu

dir=${1:?usage: validate.sh DIR [SEED [TRIALS [FLAG...]]]}
seed=${2:-1}
trials=${3:-20}
shift $(($# < 3 ? $# : 3))
repeats=5
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$dir"

work=$(mktemp -d)
redis_pid=
trap '[ -z "$redis_pid" ] || kill "$redis_pid" 2>/dev/null || true; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

cachedrill=${CACHEDRILL:-$work/cachedrill}
[ -n "${CACHEDRILL:-}" ] || go build -C "$here/../.." -o "$cachedrill" ./cmd/cachedrill

# start_redis waits for its own server's log, since another Redis on that port would answer a PING.
start_redis() {
	redis-server --bind 127.0.0.1 --port "$1" --save '' --dir "$work" >"$work/redis.log" 2>&1 &
	redis_pid=$!
	until grep -qsi 'ready to accept' "$work/redis.log"; do
		kill -0 "$redis_pid" 2>/dev/null || { cat "$work/redis.log" >&2 && exit 2; }
		sleep 0.1
	done
}

# judged runs a command that may end with any verdict, but not with bad usage or Ctrl-C.
judged() { "$@" || case $? in 1 | 3) ;; *) return 2 ;; esac; }

if [ "$trials" -gt 0 ]; then
	redis_port=${REDIS_PORT:-18481}
	export SHOP="$work/shop" PORT="${PORT:-18480}" REDIS="127.0.0.1:$redis_port"
	go build -C "$here" -o "$SHOP" ./shop
	start_redis "$redis_port"
	for trial in $(seq "$trials"); do
		echo "Trial $trial of $trials, from seed $seed" >&2
		out=$dir/seed-$seed
		judged "$cachedrill" run "$here/trial.yaml" --allow-expire --repeat $repeats --seed "$seed" --out "$out" "$@" \
			>"$out.log" 2>&1 || { tail "$out.log" >&2 && exit 2; }
		seed=$((seed + repeats))
	done
fi

# row VARIANT METRIC STREAM SCOPE compares one variant with the base in every trial. A regression
# counts as caught only if a row of that metric and stream says so. Figures are medians of the trials.
row() {
	for out in "$dir"/seed-*/; do
		out=${out%/}
		judged "$cachedrill" compare "$out:base" "$out:$1" --json "$out/$1.json" >"$out/$1.txt"
	done
	jq -rs --arg variant "$1" --arg metric "$2" --arg stream "$3" --arg scope "$4" '
		def right: .metrics[] | select(.metric == $metric and (.stream // "") == $stream);
		def outcome:
			if .verdict != "regression" then .verdict
			elif $variant != "same" and any(right; .status == "regression") then "caught"
			else "other alarm" end;
		def count($wanted): map(select(outcome == $wanted)) | length;
		def shown: if $metric | test("^p[0-9]") then "\(. * 1e5 | round / 100) ms" else "\(. * 100 | round / 100)" end;
		def figure(side): [.[] | right | select(.scope == $scope) | side | values] | sort
			| if length == 0 then "no data" else .[length / 2 | floor] | shown end;
		[$variant, ([$metric, $stream] - [""] | join(" of ")), "\(figure(.base)) → \(figure(.new))", length,
			count("pass"), count("caught"), count("other alarm"), count("too few runs to tell")]
		| "| \(map(tostring) | join(" | ")) |"
	' "$dir"/seed-*/"$1.json"
}

echo '| New side | Metric | Base → new | Trials | Pass | Caught | Other alarm | Exit 3 |'
echo '|---|---|---|--:|--:|--:|--:|--:|'
row same p99 '' 'whole run'
row no-singleflight db_demand '' 'whole run'
row many-gets redis_commands '' 'whole run'
row slow-cart p50 cart 'typical window'
row lost-route not_found prices 'whole run'
