package keystats

import "time"

// An Op is what a command did with one key.
type Op uint8

// The operations.
const (
	Hit       Op = iota // a lookup found a value
	Miss                // a lookup found none
	Failure             // a lookup got an error or no answer
	Write               // a value was stored, with Event.TTL if that is not 0
	Add                 // a value was stored because the key did not exist, as by SET NX
	AddFailed           // it did exist, so nothing was stored
	SetTTL              // as by EXPIRE
	Delete
	Increment
	Touch // any other command on the key, such as EXISTS, LPUSH or a script
)

// An Event is one operation on one key, reported when its reply reaches the service.
type Event struct {
	Op       Op
	Key      []byte // valid only during the call
	Database int    // as chosen by SELECT
	// OfField marks a lookup of some fields of a hash, as by HGET, whose miss does not show that the key is gone.
	OfField bool
	// ByScript marks a Touch by a script that may have written the key.
	ByScript bool
	// Fields is a hash of the names that such a lookup asked for, or 0 if they are not known.
	Fields uint32
	Size   int64 // of the value that was read or written
	// ValueHash is of a written value of at most SmallValue bytes, and 0 otherwise.
	ValueHash uint64
	// TTL is what the service asked for, and Lifetime is what Redis was told, which ttl_scale may have shortened.
	TTL, Lifetime time.Duration
}

// SmallValue is the longest value, in bytes, that may be a marker for "no such thing".
const SmallValue = 64

// MaxKey is the longest key, in bytes, that an Event holds whole. A longer one may be cut and end in a hash.
const MaxKey = 256

// A Batch is what one chunk of replies completed on one connection.
type Batch struct {
	At         time.Time
	Connection uint64
	Events     []Event
	Commands   int64  // answered or abandoned, of any kind
	Waits      []Wait // for those that were answered, and do not block on purpose
	// GaveUpAfter is the longest that a lookup which failed with no reply had waited.
	GaveUpAfter time.Duration
}

// A Wait is how long the service waited for each of Count replies.
type Wait struct {
	Duration time.Duration
	Count    int64
}

// A Key names a key for a command of our own. It must reach no output.
type Key struct {
	Database int
	Name     string
}
