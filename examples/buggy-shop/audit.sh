#!/bin/sh
# Audits the shop, and succeeds if the checks that fail are exactly the planted bugs. `make audit` runs it.
#
#   audit.sh BUGS [cachedrill audit arguments]      BUGS is all, none, or names with commas between them
#
# CACHEDRILL and SHOP name the two programs. It uses the three ports from BASE_PORT up.
set -eu

bugs=${1:?give the bugs to plant, or none}
shift
: "${CACHEDRILL:=bin/cachedrill}" "${SHOP:=bin/buggy-shop}" "${BASE_PORT:=18500}"
shop=127.0.0.1:$BASE_PORT
redis_proxy=127.0.0.1:$((BASE_PORT + 1))
db_proxy=127.0.0.1:$((BASE_PORT + 2))

out=
previous=
for argument; do
	[ "$previous" != --out ] || out=$argument
	case $argument in --out=*) out=${argument#--out=} ;; esac
	previous=$argument
done
if [ -z "$out" ]; then
	out=results/runs/buggy-shop-$(date +%Y%m%d-%H%M%S)
	set -- "$@" --out "$out"
fi

work=$(mktemp -d)
mkfifo "$work/url"
"$SHOP" database >"$work/url" &
database=$!
trap 'kill "$database" 2>/dev/null || true; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT PIPE TERM
read -r database_url <"$work/url"

echo "Auditing a shop with these bugs planted: $bugs"
status=0
"$CACHEDRILL" audit "http://$shop/products/{key}" \
	--redis-listen "$redis_proxy" --db-listen "$db_proxy" --db "$database_url" \
	--write 'PUT /products/{key}' "$@" \
	-- "$SHOP" -listen "$shop" -redis "$redis_proxy" -db "postgres://$db_proxy/shop?user=shop&sslmode=disable" \
	-bugs "$bugs" || status=$?
# An audit that finds a bug exits with 1.
[ "$status" -le 1 ] || exit "$status"

# Each line is a check's name and its status. This does without jq, which may not be installed.
tr -d ' \t\n' <"$out/audit.json" | tr '{' '\n' |
	sed -n 's/^"name":"\([a-z_]*\)".*"status":"\([a-z]*\)".*/\1 \2/p' >"$work/statuses"
if [ ! -s "$work/statuses" ]; then
	echo "$0: $out/audit.json holds no check" >&2
	exit 1
fi

wrong=0
while read -r check found; do
	case ,$bugs, in
	,all, | *,"$check",*) expected=fail ;;
	*) expected=pass ;;
	esac
	if [ "$found" != "$expected" ]; then
		echo "$0: $check should be $expected, but is $found" >&2
		wrong=1
	fi
done <"$work/statuses"
[ "$wrong" = 0 ] || exit 1
echo "As expected, each check failed if its bug was planted, and passed if not."
