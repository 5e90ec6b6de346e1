# The table of accuracy.sh. "Set aside" is what the wire saw and, by design, left out of the figure,
# while the server's counter includes it: lookups of locks, sessions and counters, and SELECTs of no table.

def row($figure; $wire; $aside; $server):
  {$figure, $wire, $aside, $server, difference: ($wire + $aside - $server)};

def agrees: .server > 0 and (.difference | fabs) <= .server / 1000;

.variants[0]
| [.cache.patterns[] | select(.use != "cache")] as $other_keys
| [.database.statements[] | select(.kind == "other" and (.text | test("^select"; "i")))] as $other_selects
# A figure of the summary could have come from INFO, so it must also be the sum of the wire's own rows.
| if .summary.redis_hits != ([.cache.patterns[] | select(.use == "cache").hits] | add) then
    error("the summary's hits are not those of the key patterns")
  else . end
| [
    row("Hits"; .summary.redis_hits; [$other_keys[].hits] | add // 0; $hits),
    row("Misses"; .summary.redis_misses; [$other_keys[].misses] | add // 0; $misses),
    row("Queries"; .summary.db_queries; [$other_selects[].count] | add // 0; $selects)
  ]
| "| Service | Figure | Wire | Set aside | Server | Difference |",
  "|---|---|--:|--:|--:|--:|",
  (.[] | "| \($service) | \(.figure) | \(.wire) | \(.aside) | \(.server) | \(.difference) |"),
  (.[] | select(agrees | not) | error("\(.figure): the wire and the server differ by more than 0.1%"))
