package record

import "time"

// Wire is what the proxies learnt of a user's service in one run. It holds patterns, normalised
// statements and counts, and never a value, a literal or a credential.
//
// Counts of lookups and queries run from t=0. What describes writes, such as TTLs and rebuild
// times, includes the settling load, since a warm cache is seldom written afterwards.
type Wire struct {
	Cache    *CacheProfile    `json:"cache,omitempty"`    // nil if no Redis traffic was read
	Database *DatabaseProfile `json:"database,omitempty"` // nil if no database traffic was read
}

// A CacheProfile describes the traffic to Redis.
type CacheProfile struct {
	Commands int64     `json:"commands"`
	Latency  Histogram `json:"latency,omitzero"` // as the service saw it, with any delay that a fault added
	// Patterns are in falling order of use. Those beyond the limit are added up at the end, as
	// OtherPatterns: one row for cache keys and one for the rest. A pattern has a row for each use that it had.
	Patterns []KeyPattern `json:"patterns,omitempty"`
	HotKeys  []HotKey     `json:"hot_keys,omitempty"` // in falling order of lookups
	// SampledShare is the share of keys, chosen by hash, that were followed from miss to fill.
	// It is 1 until there are too many to follow.
	SampledShare float64 `json:"sampled_share"`
}

// OtherPatterns and OtherStatements name the row that adds up all that had none of its own.
const (
	OtherPatterns   = "(other keys)"
	OtherStatements = "(other statements)"
)

// A KeyUse is what a service keeps under a pattern.
type KeyUse string

// The uses. Only the lookups of UseCache are hits and misses.
const (
	UseCache   KeyUse = "cache"
	UseLock    KeyUse = "lock"
	UseSession KeyUse = "session"
	UseCounter KeyUse = "counter"
	UseOther   KeyUse = "other" // queues, sets and the like
)

// A KeyPattern is the keys of one form, such as "product:*".
type KeyPattern struct {
	Pattern string `json:"pattern"`
	Use     KeyUse `json:"use"`
	Hits    int64  `json:"hits"`
	Misses  int64  `json:"misses"`

	Writes int64  `json:"writes"`
	NoTTL  int64  `json:"no_ttl"`          // of writes: those that set no TTL, then or straight afterwards
	TTL    Spread `json:"ttl_ms,omitzero"` // as the service wrote them, before any ttl_scale
	Size   Spread `json:"size,omitzero"`   // of values written or read, in bytes
	// FixedTTLs says that any spread in TTL is not jitter: it is a few fixed values, or the time left to one deadline.
	FixedTTLs bool `json:"fixed_ttls,omitempty"`

	// Rebuild is the time from a key's first miss to its next fill.
	Rebuild Histogram `json:"rebuild,omitzero"`
	// WorstHerd is the most misses that one key had before it was filled, and WorstHerdFills is how often
	// that key was then rebuilt. MostFills is the most rebuilds of one key after it went missing once.
	WorstHerd      int64 `json:"worst_herd"`
	WorstHerdFills int64 `json:"worst_herd_fills"`
	MostFills      int64 `json:"most_fills"`
	// Unfilled counts the misses that no fill followed, and Markers the fills with a value
	// that only stands for "no such thing".
	Unfilled int64 `json:"unfilled"`
	Markers  int64 `json:"markers"`
	// LockedFills counts those of Rebuild that were made under a lock in Redis, such as one taken by SET NX.
	LockedFills int64 `json:"locked_fills"`
}

// A Spread sums up many numbers. Min and Max are exact, and the percentiles are within 1%.
type Spread struct {
	Count int64 `json:"count"`
	Min   int64 `json:"min"`
	P10   int64 `json:"p10"`
	P50   int64 `json:"p50"`
	P90   int64 `json:"p90"`
	Max   int64 `json:"max"`
}

// A HotKey is one of the keys that were looked up most.
type HotKey struct {
	Pattern string `json:"pattern"`
	// Key is empty unless the scenario itself supplied the part that varies.
	Key     string `json:"key,omitempty"`
	Lookups int64  `json:"lookups"`
	Error   int64  `json:"error,omitempty"` // the most by which Lookups may fall short
}

// A DatabaseProfile describes the traffic to the database.
type DatabaseProfile struct {
	Protocol   string    `json:"protocol"`         // "MySQL" or "PostgreSQL"
	Latency    Histogram `json:"latency,omitzero"` // of reads and writes, as the service saw it
	MostAtOnce int64     `json:"most_at_once"`     // statements waiting for an answer
	// Statements are in falling order of Time. Those beyond the limit are added up in the last, OtherStatements.
	Statements []Statement `json:"statements,omitempty"`
}

// A StatementKind says what a statement does.
type StatementKind string

// The kinds. Only reads are db_queries, and only writes are db_writes.
const (
	ReadStatement  StatementKind = "read"
	WriteStatement StatementKind = "write"
	OtherStatement StatementKind = "other" // BEGIN, SET, a health check and the like
)

// A Statement is the queries that differ only in their literals and parameters.
type Statement struct {
	Text     string        `json:"text"`
	Kind     StatementKind `json:"kind"`
	Count    int64         `json:"count"`     // answered
	NotFound int64         `json:"not_found"` // of count: reads that found no row
	Errors   int64         `json:"errors"`    // refused by the server, or never answered
	Time     time.Duration `json:"time_ns"`   // that the service waited for them all
	Latency  Histogram     `json:"latency,omitzero"`
	// MostIdentical is the most queries with the same literals and parameters that were waiting at once.
	MostIdentical int64 `json:"most_identical"`
}
