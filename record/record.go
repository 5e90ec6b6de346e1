package record

import "time"

// Format is the version of the raw record. Every earlier one can still be read.
const Format = 2

// A Record is everything that one command measured.
type Record struct {
	Header
	Runs []Run // in the order they ran; fewer than planned if cut short
}

// A Header says what was to be run, and on what. It holds no secret.
type Header struct {
	Format      int    `json:"format"`
	Scenario    string `json:"scenario"`
	Description string `json:"description,omitempty"`
	// Source is the scenario as YAML, less its arguments, environment values and bodies.
	Source string `json:"source"`
	// Runnable is the scenario with those, for the folder's scenario.yaml. The
	// record does not hold it.
	Runnable string `json:"-"`
	// Hash identifies the scenario as run. The shards of one run share it.
	Hash string `json:"hash"`
	// Settings is the scenario before any --set, by dotted path, so that two
	// results can be told apart by name.
	Settings map[string]string `json:"settings"`
	Sets     []string          `json:"sets,omitempty"` // each --set PATH=VALUE
	// Inputs holds a digest of each key file and trace, by the name of the stream
	// that reads it. Format 1 has none.
	Inputs map[string]string `json:"inputs,omitempty"`

	Seed        uint64      `json:"seed"`
	Repeats     int         `json:"repeats"`
	Shard       Shard       `json:"shard"`
	Environment Environment `json:"environment"`

	Duration time.Duration `json:"duration_ns"`
	Timeout  time.Duration `json:"timeout_ns"`
	Interval time.Duration `json:"interval_ns"`
	MaxLag   time.Duration `json:"max_lag_ns"`
	// SmallerScales are the round scales under Environment.Scale that the scenario accepts, in
	// rising order. A verdict offers one if the machine proves too slow.
	SmallerScales []float64 `json:"smaller_scales,omitempty"`

	Phases   []Phase   `json:"phases,omitempty"`
	Streams  []string  `json:"streams"`
	Variants []Variant `json:"variants"`
	Notes    []string  `json:"notes,omitempty"` // what a reader must know about every run
}

// A Shard is one of Count generators that share a schedule. An unsharded or
// merged run is shard 0 of 1.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Environment is what the scenario ran on.
type Environment struct {
	Redis string  `json:"redis"` // local, docker, embedded, url or none
	DB    string  `json:"db"`
	Link  string  `json:"link"` // direct or http
	Scale float64 `json:"scale"`
	// DBThrottle says how the database was held to Variant.DBCPU, if any variant has that.
	DBThrottle string `json:"db_throttle,omitempty"`
	// Service is "reference", or the user's own URL without credentials.
	Service string `json:"service"`
	// Sources says where the figures came from, by metric. Format 1 has only "hit_ratio" and "db_queries".
	Sources  map[string]string `json:"sources,omitempty"`
	Versions map[string]string `json:"versions,omitempty"`
	OS       string            `json:"os"`
	CPU      string            `json:"cpu"`
	Cores    int               `json:"cores"`
}

// A Phase is a named part of the run. It starts and ends on intervals.
type Phase struct {
	Name  string        `json:"name"`
	From  time.Duration `json:"from_ns"`
	Until time.Duration `json:"until_ns"`
}

// A Variant is one way of running the scenario, and what is expected of it.
type Variant struct {
	Name        string        `json:"name"`
	Mitigations []string      `json:"mitigations,omitempty"`
	Expect      []Expectation `json:"expect,omitempty"`
	Topology    string        `json:"topology,omitempty"`
	Replicas    bool          `json:"replicas,omitempty"` // each shard of the Cluster has one
	// DBConnections and DBQueryTime are the modelled database, whose capacity
	// is their quotient. Both are 0 for a user's own service.
	DBConnections int           `json:"db_connections,omitempty"`
	DBQueryTime   time.Duration `json:"db_query_time_ns,omitempty"`
	// DBCPU, if not 0, is the cores that the database was held to. It then ran real product pages, with no model.
	DBCPU float64 `json:"db_cpu_cores,omitempty"`
	// Marks are planned events that are not faults, such as a batch expiring.
	Marks []Mark `json:"marks,omitempty"`
	// MustExist names the streams that ask for keys which should exist, and for
	// which no rule says that a 404 is right.
	MustExist []string `json:"must_exist,omitempty"`
}

// A Mark labels an instant of the run.
type Mark struct {
	At    time.Duration `json:"at_ns"`
	Label string        `json:"label"`
}

// A Run is one variant, run once.
type Run struct {
	Start
	Intervals []Interval // consecutive from t=0
	Faults    []Fault
	// Redos counts the earlier attempts at this run that were discarded. Read sets it.
	Redos int `json:"-"`
	End
}

// Start is what is known when a run's load begins.
type Start struct {
	Variant string    `json:"variant"`
	Repeat  int       `json:"repeat"`
	Seed    uint64    `json:"seed"` // the same for every variant of a repeat
	At      time.Time `json:"at"`   // t=0
}

// End is what is known only when a run is over.
type End struct {
	Ending Ending   `json:"ending"`
	Notes  []string `json:"notes,omitempty"`
	// Problems are reasons why the run proves nothing; any makes it invalid.
	Problems []string `json:"problems,omitempty"`
	// NotFoundURLs holds, by stream, one URL that was answered with a 404. Its
	// variables are not expanded.
	NotFoundURLs map[string]string `json:"not_found_urls,omitempty"`
	// Unknown lists the server figures that proved not to be measured, after
	// intervals had been written with them. Read takes them out of every
	// interval, and Notes say why.
	Unknown []Metric `json:"unknown,omitempty"`
	// Sources holds the entries of Environment.Sources that proved wrong during the run, as
	// they really were. Read corrects the header with those of the first run.
	Sources map[string]string `json:"sources,omitempty"`
	// Wire is what the proxies learnt of a user's service.
	Wire Wire `json:"wire,omitzero"`
	// Redone says that the generator spoiled the run, and that it is made again.
	// Read leaves such a run out.
	Redone bool `json:"redone,omitempty"`
}

// An Ending says how a run stopped.
type Ending string

// The endings.
const (
	Lost        Ending = ""            // the record stops with no end: cachedrill was killed
	Finished    Ending = "finished"    // it ran its whole duration, or broke and says why in Problems
	Interrupted Ending = "interrupted" // by a signal
	Aborted     Ending = "aborted"     // by the scenario's abort rule, which fails it
)

// A Fault is a fault as it really ran.
type Fault struct {
	Kind    string        `json:"kind"`
	Name    string        `json:"name,omitempty"` // given by the scenario, for expectations
	Label   string        `json:"label"`          // a few words for a plot: "Redis cut off"
	Planned time.Duration `json:"planned_ns"`
	At      time.Duration `json:"at_ns"`
	// Until is when it was lifted; it equals At for a fault that takes no time.
	Until time.Duration `json:"until_ns"`
	// Error says why it could not be applied or lifted, or hit nothing.
	Error string `json:"error,omitempty"`
	// UndoFailed says that the command which undoes an exec fault failed. Unlike a
	// proxy or a server of cachedrill's, what such a fault broke outlasts the run.
	UndoFailed bool `json:"undo_failed,omitempty"`
	// InForce says that the record breaks off before the fault was lifted. Until
	// is then where the record ends.
	InForce bool `json:"in_force,omitempty"`
}

// An Interval is one step of the timeline.
type Interval struct {
	From    time.Duration `json:"from_ns"`
	Length  time.Duration `json:"length_ns"`
	Streams []Stream      `json:"streams"` // in the order of Header.Streams
	// Counts and Gauges come from the service and its servers. What was not
	// measured is absent.
	Counts map[Metric]int64   `json:"counts,omitempty"`
	Gauges map[Metric]float64 `json:"gauges,omitempty"`
	// Gaps holds the growth of each counter that could not be read exactly until
	// this interval's end. Counts lacks that counter in every interval of the gap.
	Gaps map[Metric]Gap `json:"gaps,omitempty"`
}

// A Gap is a cumulative counter's growth over intervals whose own shares of it
// are unknown, because readings were missed or the counter started again.
type Gap struct {
	From   time.Duration `json:"from_ns"` // the start of its first interval
	Growth int64         `json:"growth"`
	// AtLeast says that some growth may be missing, as when a process restarted
	// and what it counted after its last reading went with it.
	AtLeast bool `json:"at_least,omitempty"`
}

// A Stream is one traffic stream's share of an interval.
type Stream struct {
	// Counts holds the stream metrics. Here an absent one is 0.
	Counts    map[Metric]int64 `json:"counts,omitempty"`
	Latency   Histogram        `json:"latency,omitzero"`   // answers in time, and timeouts at the timeout
	Lag       Histogram        `json:"lag,omitzero"`       // how late the generator was
	Staleness Histogram        `json:"staleness,omitzero"` // how long each stale answer had been outdated
	// Statuses counts the answers that came in time, by HTTP status: "200".
	Statuses map[string]int64 `json:"statuses,omitempty"`
	// Causes counts the failed requests by a few words on why: "status 503",
	// "connection refused". The words are cachedrill's, never a server's.
	Causes map[string]int64 `json:"causes,omitempty"`
}
