#!/bin/sh
# Measures how often cachedrill compare is right on this machine.
#
#   examples/regress/validate.sh DIR [FIRST LAST]
#
# Runs trials FIRST to LAST (1 to 20), each on five seeds of its own, and
# tallies all the trials in DIR. Needs jq. CACHEDRILL names the program.
set -eu

dir=${1:?usage: validate.sh DIR [FIRST LAST]}
cachedrill=${CACHEDRILL:-cachedrill}
mkdir -p "$dir"

# judged runs a command that may end with any verdict, but not with bad usage or Ctrl-C.
judged() { "$@" || case $? in 1 | 3) ;; *) exit 2 ;; esac; }

for trial in $(seq "${2:-1}" "${3:-20}"); do
	echo "Trial $trial" >&2
	run=$dir/$trial
	judged "$cachedrill" run "$(dirname "$0")/trial.yaml" --db embedded --repeat 5 --seed $((trial * 5)) --out "$run" >"$run.log" 2>&1
	for variant in same demand slower; do
		judged "$cachedrill" compare "$run:base" "$run:$variant" --json "$run/$variant.json" >"$run/$variant.txt"
	done
done

# A regression that names only some other metric is not a catch.
tally() {
	jq -rs --arg variant "$1" --arg metric "$2" --arg scope "$3" '
		def percent: "\(. * 1000 | round / 10)%";
		def outcome:
			if .verdict != "regression" or $variant == "same" then .verdict
			elif any(.metrics[]; .metric == $metric and .status == "regression") then "caught"
			else "regression in another metric" end;
		([.[].metrics[] | select(.metric == $metric and .scope == $scope) | .change | values] | sort) as $changes
		| (map(outcome) | group_by(.) | map("\(.[0]) \(length)") | join(", ")) as $outcomes
		| "\($variant), \(length) trials: \($outcomes); \($metric) changed by \($changes[0] | percent) to \($changes[-1] | percent)"
	' "$dir"/*/"$1.json"
}
tally same p99 'typical window'
tally demand db_demand 'whole run'
tally slower p99 'typical window'
