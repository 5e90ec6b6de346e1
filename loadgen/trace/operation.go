package trace

import "strings"

type kind int

const (
	opRead kind = iota
	opWrite
	opOther // touches no key, or none that a replay could stand for
	opKinds // how many kinds there are
)

// An operation is an HTTP method or a cache command.
type operation struct {
	name string // empty where the format has none
	kind kind
	// stride is the distance between the keys among a Redis command's
	// arguments, or 0 when only the first is a key.
	stride int
}

// unknownOperation stands for every unlisted command, so that a summary's counts stay few.
var unknownOperation = operation{name: "other", kind: opOther}

// An operationSet holds operations by upper-case and lower-case name.
type operationSet map[string]operation

func (s operationSet) add(k kind, stride int, names string) operationSet {
	for name := range strings.FieldsSeq(names) {
		s[name] = operation{name, k, stride}
		s[strings.ToLower(name)] = s[name]
	}
	return s
}

// find looks up an operation in any letter case. Without one, it gives unknownOperation.
func (s operationSet) find(name string) (operation, bool) {
	if op, ok := s[name]; ok {
		return op, true
	}
	if op, ok := s[strings.ToUpper(name)]; ok {
		return op, true
	}
	return unknownOperation, false
}

func (s operationSet) has(name string) bool {
	_, ok := s.find(name)
	return ok
}

func (s operationSet) http() operationSet {
	return s.
		add(opRead, 0, "GET HEAD").
		add(opWrite, 0, "POST PUT PATCH DELETE").
		add(opOther, 0, "OPTIONS CONNECT TRACE")
}

func (s operationSet) memcached() operationSet {
	return s.
		add(opRead, 0, "GET GETS GAT GATS").
		add(opWrite, 0, "SET ADD REPLACE CAS APPEND PREPEND DELETE INCR DECR TOUCH")
}

// redis leaves out EXISTS, TTL and EXPIRE: they go with a read or a write of
// the same key, which would then be replayed twice.
func (s operationSet) redis() operationSet {
	return s.
		add(opRead, 0, `GET GETEX GETRANGE GETBIT STRLEN BITCOUNT JSON.GET HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS
			LRANGE LINDEX LLEN SMEMBERS SISMEMBER SMISMEMBER SCARD SRANDMEMBER ZRANGE ZREVRANGE ZRANGEBYSCORE
			ZREVRANGEBYSCORE ZRANGEBYLEX ZSCORE ZMSCORE ZRANK ZREVRANK ZCARD ZCOUNT XRANGE XREVRANGE XLEN`).
		add(opRead, 1, "MGET SINTER SUNION SDIFF PFCOUNT").
		add(opWrite, 0, `SET SETEX PSETEX SETNX SETRANGE SETBIT GETSET GETDEL APPEND INCR INCRBY INCRBYFLOAT DECR DECRBY
			JSON.SET JSON.DEL HSET HMSET HSETNX HDEL HINCRBY HINCRBYFLOAT LPUSH RPUSH LPUSHX RPUSHX LPOP RPOP LSET LREM
			LTRIM LINSERT SADD SREM SPOP ZADD ZREM ZINCRBY ZPOPMIN ZPOPMAX ZREMRANGEBYSCORE ZREMRANGEBYRANK PFADD XADD`).
		add(opWrite, 1, "DEL UNLINK").
		add(opWrite, 2, "MSET MSETNX").
		add(opOther, 0, `PING ECHO AUTH HELLO SELECT INFO CLIENT CONFIG COMMAND MULTI EXEC WATCH EVAL EVALSHA SCRIPT FCALL
			PUBLISH SUBSCRIBE SCAN KEYS EXISTS TYPE TTL PTTL EXPIRE PEXPIRE EXPIREAT PEXPIREAT PERSIST`)
}

// csvOperations is what a CSV's operation column may hold.
func csvOperations() operationSet {
	return operationSet{}.redis().memcached().http().
		add(opRead, 0, "READ R SELECT").
		add(opWrite, 0, "WRITE W INSERT UPDATE")
}
