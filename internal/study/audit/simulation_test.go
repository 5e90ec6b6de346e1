package audit

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/chaos/keystats"
	"github.com/cachedrill/cachedrill/chaos/resp"
	"github.com/cachedrill/cachedrill/chaos/sqlstats"
	"github.com/cachedrill/cachedrill/chaos/sqltext"
	"github.com/cachedrill/cachedrill/chaos/usage"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
	"github.com/cachedrill/cachedrill/internal/testenv"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/record"
)

const (
	redisTime = 200 * time.Microsecond // of a round trip
	queryTime = 4 * time.Millisecond
)

var errRefused = errors.New("connection refused")

// A simulation is a session with no sockets, so that it can run on a fake clock. Commands pass the real reader of the
// Redis protocol, and queries the real counter, so keys are hidden and answers are held as they are in a proxy.
// Only the network's faults are imitated.
type simulation struct {
	service *service
	targets *chaos.Targets
	// lifetime ends when the session is closed, and with it all that the service is waiting for.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu             sync.Mutex
	values         map[string]storedValue // in Redis
	fault          chaos.Kinds
	faultEnds      time.Time
	holdingNew     chan struct{} // nil unless new connections to the database are held
	held, mostHeld int           // queries whose answers a gate has kept back
	idle           int           // connections to the database that are free
	check          string        // whose experiment is under way, or ""
	doing          string        // as the audit last reported its progress
	died           error
	sent           []request
	expired        []string // the keys that the audit removed from Redis
	restarts       int
	usedRedis      bool
}

type storedValue struct {
	text    string
	expires time.Time // zero if it never does
}

// A request is one that the audit sent to the service.
type request struct {
	key, method string
	// check is the one whose experiment sent it. It is "" while the audit learns, or asks if the service is healthy.
	check string
}

// A reply is the service's answer to a request.
type reply struct {
	status int
	body   string
}

func newSimulation(s *service) *simulation {
	proxies := chaos.NewRedisProxies(chaos.RedisProxyConfig{Listen: "127.0.0.1:0", Keys: keystats.New()})
	// Only the node's list of faults is used. Its listener must be closed, or the fake clock would stand still.
	err := errors.Join(proxies.Add(&chaos.Node{Name: "redis"}, "127.0.0.1:0", true), proxies.Close())
	sim := &simulation{service: s, targets: testenv.Must(proxies.Targets(), err), values: map[string]storedValue{}}
	if s.databaseProxy {
		sim.targets.Statements = sqlstats.New()
	}
	sim.lifetime, sim.stop = context.WithCancel(context.Background())
	return sim
}

// locked runs a function that uses the fields under mu.
func (sim *simulation) locked(use func()) {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	use()
}

// Drive hands each request to the service, with a context that ends when its client hangs up.
func (sim *simulation) Drive(ctx context.Context, pacer *loadgen.Pacer) error {
	for {
		for _, r := range pacer.Due(pacer.Now(), 512) {
			pacer.Sending(&r)
			sent := request{key: r.Key, method: methodOf(r, pacer.Streams()[r.Stream].Stream)}
			sim.locked(func() {
				sent.check = sim.check
				sim.sent = append(sim.sent, sent)
			})
			sim.running.Go(func() {
				ctx, hangUp := context.WithTimeout(sim.lifetime, r.Deadline-pacer.Now()+time.Microsecond)
				defer hangUp()
				answer := sim.service.serve(ctx, sent)
				pacer.Report(&r, loadgen.Result{
					Outcome: loadgen.DefaultOutcome(answer.status), Status: uint16(answer.status),
					BodyHash: crc32.ChecksumIEEE([]byte(answer.body)),
				}, pacer.Now())
			})
		}
		if !lifecycle.Sleep(ctx, max(pacer.NextWake(pacer.Now())-pacer.Now(), time.Microsecond)) {
			return nil
		}
	}
}

func methodOf(r loadgen.Request, stream loadgen.Stream) string {
	switch {
	case r.Write:
		return http.MethodPut
	case stream.Request != nil && stream.Request.Method != "":
		return stream.Request.Method
	}
	return http.MethodGet
}

// redis sends one command on a connection of its own. It returns the value that a GET found, or else "".
func (sim *simulation) redis(ctx context.Context, words ...string) (string, error) {
	var fault chaos.Kinds
	var faultEnds time.Time
	sim.locked(func() { fault, faultEnds, sim.usedRedis = sim.fault, sim.faultEnds, true })
	delay := redisTime
	switch {
	case fault.RedisDown != nil:
		return "", errRefused
	case fault.RedisBlackhole != nil:
		delay += time.Until(faultEnds)
	case fault.RedisLatency != nil:
		delay += fault.RedisLatency.Latency
	}

	observer := resp.Config{Keys: sim.targets.Keys, Faults: sim.targets.Redis[0].RedisFaults}.NewObserver()
	defer observer.Close()
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	observer.Request(command)
	answer := sim.execute(words)
	if !lifecycle.Sleep(ctx, delay) {
		return "", ctx.Err()
	}
	_, value, _ := strings.Cut(string(observer.Reply([]byte(answer))), "\r\n")
	return strings.TrimSuffix(value, "\r\n"), nil
}

// execute knows GET, DEL, and SET with an optional PX.
func (sim *simulation) execute(words []string) (answer string) {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	key := words[1]
	switch words[0] {
	case "GET":
		value, found := sim.values[key]
		if !found || !value.expires.IsZero() && time.Now().After(value.expires) {
			return "$-1\r\n"
		}
		return fmt.Sprintf("$%d\r\n%s\r\n", len(value.text), value.text)
	case "SET":
		value := storedValue{text: words[2]}
		if len(words) == 5 {
			value.expires = time.Now().Add(time.Duration(testenv.Must(strconv.Atoi(words[4]))) * time.Millisecond)
		}
		sim.values[key] = value
		return "+OK\r\n"
	case "DEL":
		delete(sim.values, key)
		return ":1\r\n"
	}
	panic("the simulated Redis has no " + words[0])
}

// query sends a statement with one parameter. The database calls run, and the answer then passes any gate.
func (sim *simulation) query(statement, parameter string, run func()) error {
	if err := sim.connect(); err != nil {
		return err
	}
	defer sim.locked(func() { sim.idle++ })
	var hold func()
	goesAround := sim.service.goesAroundDatabaseProxy && statement == selectItem
	if stats := sim.targets.Statements; stats != nil && !goesAround {
		sent := sqltext.Statement{Text: unique.Make(statement), Kind: record.WriteStatement, Hash: hashOf(statement) << 32}
		if strings.HasPrefix(statement, "SELECT") {
			sent.Kind = record.ReadStatement
		}
		conn := stats.NewConn(usage.NewTracker())
		defer conn.Close()
		defer conn.Finish(conn.Send(sent, hashOf(parameter)), sqlstats.Answered)
		hold = conn.TakeHold()
	}
	run()
	time.Sleep(queryTime)
	if hold != nil {
		sim.locked(func() { sim.held, sim.mostHeld = sim.held+1, max(sim.mostHeld, sim.held+1) })
		hold()
		sim.locked(func() { sim.held-- })
	}
	return nil
}

func hashOf(text string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(text))) }

// connect takes an idle connection to the database, or opens one.
func (sim *simulation) connect() error {
	var held chan struct{}
	sim.locked(func() {
		switch {
		case sim.idle > 0:
			sim.idle--
		case sim.holdingNew != nil:
			held = sim.holdingNew
		}
	})
	if held == nil {
		return nil
	}
	<-held
	return errRefused
}

// The rest of this file implements session.

func (sim *simulation) Driver() loadgen.Driver  { return sim }
func (sim *simulation) Targets() *chaos.Targets { return sim.targets }
func (sim *simulation) CanRestart() bool        { return sim.service.onRestart != nil }
func (sim *simulation) MayExpire() bool         { return sim.service.mayExpire }

func (sim *simulation) Close() {
	sim.stop()
	sim.running.Wait()
}

func (sim *simulation) Err() (err error) {
	sim.locked(func() { err = sim.died })
	return err
}

func (sim *simulation) Restart(context.Context) error {
	sim.locked(func() { sim.died, sim.restarts = nil, sim.restarts+1 })
	return sim.service.onRestart()
}

func (sim *simulation) RedisDoubt() (doubt string) {
	sim.locked(func() {
		if !sim.usedRedis {
			doubt = "no cache lookup passed the proxy"
		}
	})
	return doubt
}

func (sim *simulation) DatabaseDoubt() string {
	if sim.targets.Statements.Counts()[record.DBSent] == 0 {
		return "no query passed the proxy"
	}
	return ""
}

func (sim *simulation) Expire(_ context.Context, keys []keystats.Key) error {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	for _, key := range keys {
		delete(sim.values, key.Name)
		sim.expired = append(sim.expired, key.Name)
	}
	return nil
}

func (sim *simulation) TimesToLive(_ context.Context, keys []keystats.Key) (map[keystats.Key]time.Duration, error) {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	left := map[keystats.Key]time.Duration{}
	for _, key := range keys {
		switch value, found := sim.values[key.Name]; {
		case found && value.expires.IsZero():
			left[key] = 0
		case found && time.Now().Before(value.expires):
			left[key] = time.Until(value.expires)
		}
	}
	return left, nil
}

func (sim *simulation) PlayFault(ctx context.Context, start time.Time, step chaos.Step) record.Fault {
	played := record.Fault{At: step.At, Until: step.At + step.For, Error: sim.service.faultError}
	lifecycle.Sleep(ctx, time.Until(start.Add(played.At)))
	if played.Error == "" {
		sim.locked(func() { sim.fault, sim.faultEnds = step.Kinds, start.Add(played.Until) })
	}
	lifecycle.Sleep(ctx, step.For)
	sim.locked(func() { sim.fault = chaos.Kinds{} })
	return played
}

func (sim *simulation) HoldNewDatabaseConnections() (drop, undo func()) {
	lifted := make(chan struct{})
	sim.locked(func() { sim.holdingNew = lifted })
	drop = sync.OnceFunc(func() { close(lifted) })
	return drop, func() {
		sim.locked(func() { sim.holdingNew = nil })
		drop()
	}
}
