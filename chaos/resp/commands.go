package resp

import "strings"

// A verb says how a command's arguments and reply are to be read.
type verb uint8

const (
	verbOther verb = iota // its keys, if it has any, are only touched

	// The lookups.
	verbGet       // null is a miss
	verbGetEx     // the same, with the options of SET for a TTL
	verbGetDel    // the same, and the key is deleted
	verbGetEach   // an array with an element for each key
	verbGetFields // an array with an element for each field of one key
	verbGetAll    // an empty aggregate is a miss

	verbSet
	verbSetNX
	verbGetSet
	verbSetEx // key, TTL, value
	verbSetEach
	verbSetEachNX
	verbSetFields
	verbExpire
	verbTTL
	verbExists
	verbDelete
	verbIncrement

	// The commands that change the connection.
	verbSelect
	verbHello
	verbReset
	verbMulti
	verbExec
	verbDiscard
	verbClient
	verbSubscribe // or unsubscribe
	verbMonitor
	verbSync

	verbTopology   // its reply may name nodes
	verbReadStream // it blocks if it has the option BLOCK
)

// A keyLayout says which of a command's arguments are keys.
type keyLayout uint8

const (
	noKeys      keyLayout = iota // or none that are followed
	firstKey                     // GET key
	allKeys                      // DEL key...
	allButLast                   // BLPOP key... timeout
	keysInPairs                  // MSET key value...
	countedKeys                  // EVAL script count key... argument...
)

type commandFlags uint8

const (
	flagUpkeep   commandFlags = 1 << iota // it neither reads nor writes data
	flagWrites                            // a replica refuses it
	flagGrows                             // a server that is out of memory refuses it
	flagBlocks                            // it waits on purpose
	flagSeconds                           // its TTL is in seconds, and not milliseconds
	flagAbsolute                          // its TTL is a Unix time
	flagOfField                           // it looks up a part of a hash

	flagStores = flagWrites | flagGrows
)

// A commandSpec is what is known of a command from its name.
type commandSpec struct {
	name  string // in upper case
	verb  verb
	keys  keyLayout
	flags commandFlags
}

func (s *commandSpec) has(flag commandFlags) bool { return s.flags&flag != 0 }

// unknownCommand stands for all that are not listed. No argument of one is taken for a key.
var unknownCommand = &commandSpec{}

var commandSpecs = indexByName([]commandSpec{
	{"GET JSON.GET", verbGet, firstKey, 0},
	{"HGET", verbGet, firstKey, flagOfField},
	{"GETEX", verbGetEx, firstKey, flagWrites},
	{"GETDEL", verbGetDel, firstKey, flagWrites},
	{"MGET", verbGetEach, allKeys, 0},
	{"JSON.MGET", verbGetEach, allButLast, 0},
	{"HMGET", verbGetFields, firstKey, flagOfField},
	{"HGETALL HVALS", verbGetAll, firstKey, 0},

	{"SET", verbSet, firstKey, flagStores},
	{"SETNX", verbSetNX, firstKey, flagStores},
	{"GETSET", verbGetSet, firstKey, flagStores},
	{"SETEX", verbSetEx, firstKey, flagStores | flagSeconds},
	{"PSETEX", verbSetEx, firstKey, flagStores},
	{"MSET", verbSetEach, keysInPairs, flagStores},
	{"MSETNX", verbSetEachNX, keysInPairs, flagStores},
	{"HSET HMSET JSON.SET", verbSetFields, firstKey, flagStores},
	{"EXPIRE", verbExpire, firstKey, flagWrites | flagSeconds},
	{"PEXPIRE", verbExpire, firstKey, flagWrites},
	{"EXPIREAT", verbExpire, firstKey, flagWrites | flagSeconds | flagAbsolute},
	{"PEXPIREAT", verbExpire, firstKey, flagWrites | flagAbsolute},
	{"TTL", verbTTL, firstKey, flagSeconds},
	{"PTTL", verbTTL, firstKey, 0},
	{"DEL UNLINK", verbDelete, allKeys, flagWrites},
	{"INCR INCRBY INCRBYFLOAT DECR DECRBY HINCRBY HINCRBYFLOAT", verbIncrement, firstKey, flagStores},

	// What a script does is not on the wire. One that may write is taken to.
	{"EVAL EVALSHA FCALL", verbOther, countedKeys, flagStores},
	{"EVAL_RO EVALSHA_RO FCALL_RO", verbOther, countedKeys, 0},

	{"EXISTS", verbExists, allKeys, 0},
	{"TOUCH WATCH PFCOUNT SDIFF SINTER SUNION", verbOther, allKeys, 0},
	{`BF.EXISTS BF.MEXISTS BITCOUNT BITPOS DUMP EXPIRETIME GEODIST GEOPOS GEOSEARCH GETBIT GETRANGE HEXISTS HKEYS
		HLEN HRANDFIELD HSCAN HSTRLEN LINDEX LLEN LPOS LRANGE PEXPIRETIME SCARD SISMEMBER SMEMBERS SMISMEMBER
		SRANDMEMBER SSCAN STRLEN TYPE XLEN XPENDING XRANGE XREVRANGE ZCARD ZCOUNT ZMSCORE ZRANGE ZRANGEBYLEX
		ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE`, verbOther, firstKey, 0},
	{`APPEND BF.ADD BF.MADD BITFIELD COPY GEOADD HSETEX HSETNX LINSERT LMOVE LPUSH LPUSHX LSET PFADD PFMERGE RESTORE
		RPOPLPUSH RPUSH RPUSHX SADD SDIFFSTORE SETBIT SETRANGE SINTERSTORE SUNIONSTORE XADD ZADD ZDIFFSTORE ZINCRBY
		ZINTERSTORE ZRANGESTORE ZUNIONSTORE`, verbOther, firstKey, flagStores},
	{`HDEL HEXPIRE HPEXPIRE JSON.DEL LPOP LREM LTRIM MOVE PERSIST RENAME RENAMENX RPOP SMOVE SPOP SREM XACK XAUTOCLAIM
		XCLAIM XDEL XTRIM ZPOPMAX ZPOPMIN ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK
		ZREMRANGEBYSCORE`, verbOther, firstKey, flagWrites},
	{"FLUSHALL FLUSHDB LMPOP ZMPOP", verbOther, noKeys, flagWrites},
	{"KEYS SCAN", verbOther, noKeys, 0},

	{"BLPOP BRPOP BZPOPMAX BZPOPMIN", verbOther, allButLast, flagWrites | flagBlocks},
	{"BLMOVE BRPOPLPUSH", verbOther, firstKey, flagStores | flagBlocks},
	{"BLMPOP BZMPOP", verbOther, noKeys, flagWrites | flagBlocks},
	{"WAIT WAITAOF", verbOther, noKeys, flagUpkeep | flagBlocks},
	{"XREAD", verbReadStream, noKeys, 0},
	{"XREADGROUP", verbReadStream, noKeys, flagWrites},

	{"SELECT", verbSelect, noKeys, flagUpkeep},
	{"HELLO", verbHello, noKeys, flagUpkeep},
	{"RESET", verbReset, noKeys, flagUpkeep},
	{"MULTI", verbMulti, noKeys, flagUpkeep},
	{"EXEC", verbExec, noKeys, flagUpkeep},
	{"DISCARD", verbDiscard, noKeys, flagUpkeep},
	{"CLIENT", verbClient, noKeys, flagUpkeep},
	{"SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE", verbSubscribe, noKeys, flagUpkeep},
	{"MONITOR", verbMonitor, noKeys, flagUpkeep},
	{"PSYNC SYNC", verbSync, noKeys, flagUpkeep},
	{"CLUSTER INFO ROLE SENTINEL", verbTopology, noKeys, flagUpkeep},
	{`ACL ASKING AUTH COMMAND CONFIG DBSIZE ECHO FUNCTION LATENCY MODULE PING PUBLISH PUBSUB QUIT READONLY READWRITE
		REPLCONF SCRIPT SLOWLOG SPUBLISH TIME UNWATCH`, verbOther, noKeys, flagUpkeep},
})

// indexByName takes groups whose name lists several commands.
func indexByName(groups []commandSpec) map[string]*commandSpec {
	specs := map[string]*commandSpec{}
	for _, group := range groups {
		for name := range strings.FieldsSeq(group.name) {
			specs[name] = &commandSpec{name, group.verb, group.keys, group.flags}
		}
	}
	return specs
}

// maxName is longer than the name of any command or option.
const maxName = 32

// appendUpper appends the start of a word, in upper case.
func appendUpper(b, word []byte) []byte {
	for _, letter := range word[:min(len(word), maxName)] {
		if letter >= 'a' && letter <= 'z' {
			letter -= 'a' - 'A'
		}
		b = append(b, letter)
	}
	return b
}
