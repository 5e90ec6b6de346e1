#!/bin/sh
# Empties the Redis that drill.sh started, so that one variant does not warm the next.
REDISCLI_AUTH=$REDIS_PASSWORD exec redis-cli -e -h 127.0.0.1 -p 18379 flushall
