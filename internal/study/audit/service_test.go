package audit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	selectItem = "SELECT version FROM items WHERE id = ?"
	updateItem = "UPDATE items SET version = version + 1 WHERE id = ?"
	// deletedItem passes the filter of IDs, and has no row.
	deletedItem  = "30"
	absentMarker = "absent"
	unlimited    = 1 << 20
)

// A service is a simulated cache-aside service, and how it is audited. As soundService returns it, it passes
// every check. A test changes its settings to plant a bug, or to put it at the edge of a threshold.
type service struct {
	items      int // the IDs from 1 to this exist
	workers    int // requests that it works on at once
	instances  int // each merges its own rebuilds of a key
	lookups    int // round trips to Redis in a cached read
	localCache bool
	pool       int // queries at once
	bulkhead   int // rebuilds that may run or wait, beyond which reads are refused
	// ttl is that of the nth fill, from 1. 0 is none.
	ttl func(n int) time.Duration
	// passesFilter says whether the nth ID that never existed, from 1, is looked for.
	passesFilter func(n int) bool
	cachesAbsent bool
	detachesFill bool          // a rebuild is stored even if its client has gone
	secondDelete time.Duration // how long after a write its key is deleted again; 0 is never
	redisTimeout time.Duration
	// survivesRedisError says whether the nth failed lookup, from 1, counts as a miss.
	survivesRedisError func(n int) bool
	// goesAroundDatabaseProxy has it read items from a replica, which has no proxy.
	goesAroundDatabaseProxy bool
	// onStart, if set, runs before the first request. intercept, if set, may answer a request in place of the service.
	onStart   func(context.Context)
	intercept func(context.Context, request) *reply

	// How it is audited:

	databaseProxy bool
	traffic       string   // the scenario's streams
	sets          []string // changes to the scenario, each PATH=VALUE
	rate          float64
	mayExpire     bool
	faultError    string       // if set, no fault in the network takes effect, for this reason
	onRestart     func() error // nil if the audit cannot restart it
	stall         func() time.Duration
	machineIsFull bool

	// Its state:

	*simulation
	busyWorkers, busyConnections, admitted    chan struct{}
	requests, fills, strangers, failedLookups atomic.Int64
	state                                     sync.Mutex
	versions                                  map[string]int // of the rows
	flights                                   map[flightKey]*flight
	local                                     map[string]reply
}

const (
	readTraffic  = "reads: {rate: 1, keys: {zipf: 1.2, top: 1000}}"
	writeTraffic = "writes: {rate: 1, writes: 100%, keys: {zipf: 1.2, top: 1000}}"
)

func soundService() *service {
	return &service{
		items: 1000, workers: unlimited, instances: 1, lookups: 1, pool: 16, bulkhead: 48,
		ttl:          func(n int) time.Duration { return time.Hour + time.Duration(n%20)*30*time.Second },
		passesFilter: never, cachesAbsent: true, detachesFill: true, secondDelete: time.Second,
		redisTimeout: 100 * time.Millisecond, survivesRedisError: always,

		databaseProxy: true, traffic: readTraffic + ", " + writeTraffic, rate: 40,
		stall: func() time.Duration { return 0 },
	}
}

func always(int) bool { return true }
func never(int) bool  { return false }

func next(counter *atomic.Int64) int { return int(counter.Add(1)) }

// start is called on the fake clock, to which the channels must belong.
func (s *service) start() {
	s.simulation = newSimulation(s)
	s.busyWorkers = make(chan struct{}, s.workers)
	s.busyConnections = make(chan struct{}, s.pool)
	s.admitted = make(chan struct{}, s.bulkhead)
	s.versions, s.flights, s.local = map[string]int{}, map[flightKey]*flight{}, map[string]reply{}
}

func (s *service) withState(use func()) {
	s.state.Lock()
	defer s.state.Unlock()
	use()
}

func (s *service) serve(ctx context.Context, r request) reply {
	s.busyWorkers <- struct{}{}
	defer func() { <-s.busyWorkers }()
	if s.intercept != nil {
		if answer := s.intercept(ctx, r); answer != nil {
			return *answer
		}
	}
	switch {
	case !s.wasEverAnItem(r.key) && !s.passesFilter(next(&s.strangers)):
		return reply{status: http.StatusNotFound}
	case r.method != http.MethodGet:
		return s.write(r.key)
	case s.localCache:
		return s.readLocally(ctx, r.key)
	}
	return s.read(ctx, r.key)
}

func (s *service) wasEverAnItem(key string) bool {
	id, err := strconv.Atoi(key)
	return err == nil && id >= 1 && id <= s.items
}

func (s *service) readLocally(ctx context.Context, key string) (answer reply) {
	s.withState(func() { answer = s.local[key] })
	if answer.status == 0 {
		answer = s.read(ctx, key)
	}
	if answer.status == http.StatusOK {
		s.withState(func() { s.local[key] = answer })
	}
	return answer
}

func (s *service) read(ctx context.Context, key string) reply {
	value, err := s.call("GET", "item:"+key)
	for i := 1; i < s.lookups && value != ""; i++ {
		value, err = s.call("GET", "item:"+key)
	}
	switch {
	case err != nil && !s.survivesRedisError(next(&s.failedLookups)):
		return reply{status: http.StatusInternalServerError}
	case value != "":
		return replyWith(value)
	}
	return s.once(key, func() reply {
		value, queryErr := s.selectRow(key)
		if queryErr != nil {
			return reply{status: http.StatusServiceUnavailable}
		}
		if err == nil && (s.detachesFill || ctx.Err() == nil) && (s.cachesAbsent || value != absentMarker) {
			s.fill("item:"+key, value)
		}
		return replyWith(value)
	})
}

func replyWith(value string) reply {
	if value == absentMarker {
		return reply{status: http.StatusNotFound}
	}
	return reply{status: http.StatusOK, body: value}
}

// call sends a command to Redis, with the service's timeout.
func (s *service) call(words ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.lifetime, s.redisTimeout)
	defer cancel()
	return s.redis(ctx, words...)
}

// fill ignores an error, which costs only another miss.
func (s *service) fill(name, value string) {
	command := []string{"SET", name, value}
	if ttl := s.ttl(next(&s.fills)); ttl > 0 {
		command = append(command, "PX", strconv.FormatInt(ttl.Milliseconds(), 10))
	}
	_, _ = s.redis(s.lifetime, command...)
}

func (s *service) selectRow(key string) (value string, err error) {
	select {
	case s.admitted <- struct{}{}:
		defer func() { <-s.admitted }()
	default:
		return "", errors.New("too many rebuilds")
	}
	s.busyConnections <- struct{}{}
	defer func() { <-s.busyConnections }()
	value = absentMarker
	err = s.query(selectItem, key, func() {
		if s.wasEverAnItem(key) && key != deletedItem {
			s.withState(func() { value = fmt.Sprintf("item %s, version %d", key, s.versions[key]) })
		}
	})
	return value, err
}

func (s *service) write(key string) reply {
	update := func() {
		s.withState(func() { s.versions[key]++ })
	}
	if err := s.query(updateItem, key, update); err != nil {
		return reply{status: http.StatusInternalServerError}
	}
	s.invalidate(key)
	if s.secondDelete > 0 {
		s.running.Go(func() {
			if lifecycle.Sleep(s.lifetime, s.secondDelete) {
				s.invalidate(key)
			}
		})
	}
	return reply{status: http.StatusOK}
}

func (s *service) invalidate(key string) {
	_, _ = s.call("DEL", "item:"+key) // no write is sent during a fault
	s.withState(func() { delete(s.local, key) })
}

type flightKey struct {
	instance int
	key      string
}

// A flight is a rebuild that reads of one key share.
type flight struct {
	done   chan struct{}
	answer reply
}

// once gives each rebuild to the next instance in turn, which joins any that it has under way for the key.
func (s *service) once(key string, rebuild func() reply) reply {
	id := flightKey{next(&s.requests) % s.instances, key}
	own := &flight{done: make(chan struct{})}
	var shared *flight
	s.withState(func() {
		if s.flights[id] == nil {
			s.flights[id] = own
		}
		shared = s.flights[id]
	})
	if shared == own {
		own.answer = rebuild()
		s.withState(func() { delete(s.flights, id) })
		close(own.done)
	}
	<-shared.done
	return shared.answer
}
