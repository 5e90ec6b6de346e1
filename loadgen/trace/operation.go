package trace

import "strings"

type kind int

const (
	read kind = iota
	write
	other // touches no key, or none that a replay could stand for
	kinds
)

// An operation is an HTTP method or a cache command.
type operation struct {
	name string // empty where the format has none
	kind kind
	// stride is the distance between the keys among a Redis command's
	// arguments, or 0 when only the first is a key.
	stride int
}

// unknown stands for every unlisted command, so that tallies stay small.
var unknown = operation{name: "other", kind: other}

// A vocabulary holds operations by upper-case and lower-case name.
type vocabulary map[string]operation

func (v vocabulary) add(k kind, stride int, names string) vocabulary {
	for name := range strings.FieldsSeq(names) {
		v[name] = operation{name, k, stride}
		v[strings.ToLower(name)] = v[name]
	}
	return v
}

func (v vocabulary) find(name string) (operation, bool) {
	op, ok := v[name]
	if !ok {
		op, ok = v[strings.ToUpper(name)]
	}
	return op, ok
}

func (v vocabulary) http() vocabulary {
	return v.add(read, 0, "GET HEAD").add(write, 0, "POST PUT PATCH DELETE").add(other, 0, "OPTIONS CONNECT TRACE")
}

func (v vocabulary) memcached() vocabulary {
	return v.add(read, 0, "GET GETS GAT GATS").add(write, 0, "SET ADD REPLACE CAS APPEND PREPEND DELETE INCR DECR TOUCH")
}

// redis leaves out EXISTS, TTL and EXPIRE: they go with a read or a write of
// the same key, which would then be replayed twice.
func (v vocabulary) redis() vocabulary {
	return v.
		add(read, 0, `GET GETEX GETRANGE GETBIT STRLEN BITCOUNT JSON.GET HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS
			LRANGE LINDEX LLEN SMEMBERS SISMEMBER SMISMEMBER SCARD SRANDMEMBER ZRANGE ZREVRANGE ZRANGEBYSCORE
			ZREVRANGEBYSCORE ZRANGEBYLEX ZSCORE ZMSCORE ZRANK ZREVRANK ZCARD ZCOUNT XRANGE XREVRANGE XLEN`).
		add(read, 1, "MGET SINTER SUNION SDIFF PFCOUNT").
		add(write, 0, `SET SETEX PSETEX SETNX SETRANGE SETBIT GETSET GETDEL APPEND INCR INCRBY INCRBYFLOAT DECR DECRBY
			JSON.SET JSON.DEL HSET HMSET HSETNX HDEL HINCRBY HINCRBYFLOAT LPUSH RPUSH LPUSHX RPUSHX LPOP RPOP LSET LREM
			LTRIM LINSERT SADD SREM SPOP ZADD ZREM ZINCRBY ZPOPMIN ZPOPMAX ZREMRANGEBYSCORE ZREMRANGEBYRANK PFADD XADD`).
		add(write, 1, "DEL UNLINK").
		add(write, 2, "MSET MSETNX").
		add(other, 0, `PING ECHO AUTH HELLO SELECT INFO CLIENT CONFIG COMMAND MULTI EXEC WATCH EVAL EVALSHA SCRIPT FCALL
			PUBLISH SUBSCRIBE SCAN KEYS EXISTS TYPE TTL PTTL EXPIRE PEXPIRE EXPIREAT PEXPIREAT PERSIST`)
}

// anyOperation is what a CSV's operation column may hold.
func anyOperation() vocabulary {
	return vocabulary{}.redis().memcached().http().add(read, 0, "READ R SELECT").add(write, 0, "WRITE W INSERT UPDATE")
}
