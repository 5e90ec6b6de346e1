package target

import (
	"fmt"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// Settings are the part of a scenario that describes the reference service.
type Settings struct {
	Data        Data        `yaml:"data" doc:"The catalogue."`
	Database    Database    `yaml:"database" doc:"The modelled database, whose capacity is connections / query_time."`
	Service     Pool        `yaml:"service" doc:"The application servers."`
	Cache       Cache       `yaml:"cache" doc:"What Redis holds at the start, and for how long."`
	Mitigations Mitigations `yaml:"mitigations" doc:"The protections that are on; true takes a mitigation's defaults."`
}

// Data describes the catalogue.
type Data struct {
	Products  units.Count `yaml:"products" default:"100k" min:"1" max:"4000M" scale:"true" doc:"How many products exist. IDs are 1..products, most popular first. A run takes up to 10M; more are for plan."`
	ValueSize units.Size  `yaml:"value_size" default:"512B" min:"64B" max:"16MiB" doc:"The size of a product's page."`
}

// Database describes a server that saturates by queueing.
type Database struct {
	Connections int           `yaml:"connections" default:"50" min:"1" max:"10000" scale:"true" doc:"The server's total concurrency, whatever the instances."`
	QueryTime   time.Duration `yaml:"query_time" default:"10ms" max:"10s" doc:"How long a query holds its connection on average; 0s gives the bare server."`
	// Rest is the part of QueryTime for which a connection is withheld after it has answered.
	// Only a scale sets it, so that whole connections can stand for a fraction of one.
	Rest time.Duration `yaml:"-"`
}

// Pool describes the application servers.
type Pool struct {
	Instances int         `yaml:"instances" default:"1" min:"1" max:"100000" doc:"Application servers, each with its own workers, local cache and Redis client. Requests go to each in turn. A run takes up to 64; more are for plan."`
	Workers   int         `yaml:"workers" default:"2048" min:"1" max:"65536" scale:"true" doc:"Requests that one instance serves at once."`
	LateFill  bool        `yaml:"late_fill" default:"true" doc:"Whether a database answer that comes after its request's deadline still fills the cache."`
	Redis     RedisClient `yaml:"redis" doc:"Each instance's Redis client."`
}

// RedisClient describes an instance's Redis client, which never retries.
type RedisClient struct {
	Timeout    time.Duration `yaml:"timeout" default:"200ms" min:"1ms" max:"1m" doc:"The limit on each dial, read, write and wait for a connection."`
	PoolSize   int           `yaml:"pool_size" default:"64" min:"1" max:"10000" scale:"true" doc:"Connections to each Redis node. Pipelining uses up to 8 of them, and is not starved by fewer."`
	Pipelining bool          `yaml:"pipelining" default:"true" doc:"Send concurrent commands together on one connection. When off, each command takes a connection for its round trip."`
}

// Cache describes the keys in Redis.
type Cache struct {
	TTL     time.Duration `yaml:"ttl" default:"1h" min:"1ms" max:"8760h" doc:"How long a product stays in Redis."`
	Preload Preloaded     `yaml:"preload" default:"all" doc:"The products in Redis at the start: all, none, or a count of the most popular."`
	Batch   *Batch        `yaml:"batch" doc:"Products that were warmed together and so fall due together."`
}

// A Batch is loaded as if warmed one TTL before it expires.
type Batch struct {
	Top     units.Count   `yaml:"top" required:"true" min:"1" max:"4000M" scale:"true" doc:"How many of the most popular products."`
	Expires time.Duration `yaml:"expires" required:"true" max:"8760h" doc:"The instant of the run at which their TTL runs out, before any jitter."`
}

// Preloaded says which products are in Redis at the start. Its zero value is none.
type Preloaded struct {
	All bool        `yaml:"all" doc:"Every product."`
	Top units.Count `yaml:"top" max:"4000M" scale:"true" doc:"This many of the most popular."`
}

// Of is how many of a catalogue's products are preloaded.
func (p Preloaded) Of(products units.Count) units.Count {
	if p.All {
		return products
	}
	return min(p.Top, products)
}

// UnmarshalText reads all, none or a count.
func (p *Preloaded) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	*p = Preloaded{All: word == "all"}
	if p.All || word == "none" {
		return nil
	}
	if p.Top.UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not all, none or a count such as 10k", text)
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (p Preloaded) MarshalText() ([]byte, error) {
	switch {
	case p.All:
		return []byte("all"), nil
	case p.Top == 0:
		return []byte("none"), nil
	}
	return p.Top.MarshalText()
}

// LongestTTL bounds the TTL of every key that the service means to expire.
func (c Config) LongestTTL() time.Duration {
	possible := c.possible()
	longest := c.Cache.TTL
	if possible.NullCache != nil {
		longest = max(longest, possible.NullCache.TTL)
	}
	longest = newCache(redisClient{}, "", longest, possible).stretch(longest, 1)
	if c.Cache.Batch != nil {
		longest += c.Cache.Batch.Expires
	}
	const longestLock = time.Hour // more than the settings of any lock or lease allow
	return max(longest, longestLock)
}
