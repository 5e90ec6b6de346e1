package target

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/db"
)

// Config is everything that a Service needs. It survives JSON, except for two fields of Backends.
type Config struct {
	Settings
	Backends Backends
	Seed     uint64
	// Timeout bounds each HTTP request and each background refresh; 1s if 0.
	Timeout time.Duration
	// Queue is how many requests may wait for a worker, over all instances; 65,536 if 0.
	Queue int
	// Later are mitigations that are made ready, and stay off until Enable.
	Later cache.Mitigations
	// History is the reads that the service had before the run, for the mitigations that learn from them.
	History cache.History
	// Steady is what the caches hold at the start under cache.preload: steady.
	Steady cache.SteadyState
}

// Backends says where the service keeps its data. It touches only keys under
// KeyPrefix, and the tables whose names start with Table.
type Backends struct {
	Redis     *redis.UniversalOptions `json:"-"`
	KeyPrefix string                  // "cachedrill:" if empty
	Driver    string                  // "mysql", or "sqlite" if the program imports that driver
	DSN       string
	Table     string // "cachedrill_products" if empty
	Dir       string // for the fallback snapshot; the temporary folder if empty

	// Shared says that other processes, with the same settings, may serve the same keys and tables.
	Shared bool
	// DBServerName is the name on the database's certificate, if DSN leads to a proxy.
	DBServerName string
	// Budget, if set, is asked before anything is added to Redis's memory.
	Budget cache.MemoryBudget `json:"-"`
	// BackstopTTL is given to the keys that would have no TTL: those of
	// logical_expiry and the shared Bloom filter. The caller must renew it for as
	// long as the service runs. With 0 they stay for good.
	BackstopTTL time.Duration
}

func (b Backends) dbLocation() db.Location {
	return db.Location{Driver: b.Driver, DSN: b.DSN, ServerName: b.DBServerName, Table: b.Table}
}

// Connections is the most that the service opens to the database, and to each Redis node.
func (c Config) Connections() (database, redisNode int) {
	cacheConfig, perInstance := c.cacheConfig(), c.Service.Redis.PoolSize
	if cacheConfig.SendsChanges() {
		perInstance++ // its subscription
	}
	return c.Database.Connections + cacheConfig.ChangeLogConnections(), c.Service.Instances * perInstance
}

func (c Config) cacheConfig() cache.Config {
	b := c.Backends
	return cache.Config{
		Mitigations: c.Mitigations, Later: c.Later, Data: c.Data, Instances: c.Service.Instances, Seed: c.Seed,
		TTL: c.Cache.TTL, Timeout: c.Timeout, QueryTime: c.Database.QueryTime, LateFill: c.Service.LateFill, Dir: b.Dir,
		Workers: c.Service.Workers,
		Redis:   b.Redis, Client: c.Service.Redis, KeyPrefix: b.KeyPrefix, Budget: b.Budget, BackstopTTL: b.BackstopTTL,
		Steady: c.Steady, History: c.History,
		Changes: c.Service.Changes, OtherProcesses: b.Shared,
	}
}
