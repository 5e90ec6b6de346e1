package target

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/target/catalog"
	"github.com/cachedrill/cachedrill/target/db"
	"github.com/cachedrill/cachedrill/units"
)

// Settings are the part of a scenario that describes the reference service.
type Settings struct {
	Data        catalog.Data      `yaml:"data" doc:"The catalogue."`
	Database    db.Settings       `yaml:"database" doc:"The database: a model whose capacity is connections / query_time, or with cpu a real one."`
	Service     AppServers        `yaml:"service" doc:"The application servers."`
	Cache       Cache             `yaml:"cache" doc:"What Redis holds at the start, and for how long."`
	Mitigations cache.Mitigations `yaml:"mitigations" doc:"The protections that are on; true takes a mitigation's defaults."`
}

// AppServers describes the application servers.
type AppServers struct {
	Instances int                  `yaml:"instances" default:"1" min:"1" max:"100000" doc:"Application servers, each with its own workers, local cache and Redis client. Requests go to each in turn. A run takes up to 64; more are for plan."`
	Workers   int                  `yaml:"workers" default:"2048" min:"1" max:"65536" scale:"true" doc:"Requests that one instance serves at once."`
	LateFill  bool                 `yaml:"late_fill" default:"true" doc:"Whether a database answer that comes after its request's deadline still fills the cache."`
	Redis     cache.ClientSettings `yaml:"redis" doc:"Each instance's Redis client."`
	Changes   cache.ChangeSettings `yaml:"changes" doc:"How instances catch up on each other's writes."`
}

// Cache describes the keys in Redis.
type Cache struct {
	TTL     time.Duration `yaml:"ttl" default:"1h" min:"1ms" max:"8760h" doc:"How long a product stays in Redis."`
	Preload Preloaded     `yaml:"preload" default:"all" doc:"The products in Redis at the start: all, none, a count of the most popular, or steady for what a cache that has long served the traffic holds."`
	Batch   *Batch        `yaml:"batch" doc:"Products that were warmed together and so fall due together."`
}

// A Batch is loaded as if warmed one TTL before it expires.
type Batch struct {
	Top     units.Count   `yaml:"top" required:"true" min:"1" max:"4000M" scale:"true" doc:"How many products, from the first."`
	Offset  units.Count   `yaml:"offset" max:"4000M" scale:"true" doc:"Skip this many IDs, so that the first is offset + 1."`
	Expires time.Duration `yaml:"expires" required:"true" max:"8760h" doc:"The instant of the run at which their TTL runs out, before any jitter."`
}

// Preloaded says which products are in Redis at the start. Its zero value is none.
type Preloaded struct {
	All bool        `yaml:"all" doc:"Every product."`
	Top units.Count `yaml:"top" max:"4000M" scale:"true" doc:"This many of the most popular."`
	// Steady points to "" for the first phase.
	Steady *string `yaml:"steady" doc:"What the caches hold after long serving the traffic of this phase."`
}

// Check allows one way of choosing the products.
func (p Preloaded) Check() error {
	if p.Steady != nil && (p.All || p.Top > 0) {
		return errors.New("steady goes with neither all nor top")
	}
	return nil
}

// Of is how many of a catalogue's products are preloaded. For a steady state, it is the most that can be.
func (p Preloaded) Of(products units.Count) units.Count {
	if p.All || p.Steady != nil {
		return products
	}
	return min(p.Top, products)
}

// UnmarshalText reads all, none, a count, or steady and perhaps a phase.
func (p *Preloaded) UnmarshalText(text []byte) error {
	word, phase, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	word = strings.ToLower(word)
	if word == "steady" {
		*p = Preloaded{Steady: &phase}
		return nil
	}
	*p = Preloaded{All: word == "all"}
	if phase == "" && (p.All || word == "none") {
		return nil
	}
	if err := p.Top.UnmarshalText(text); err != nil {
		return fmt.Errorf("%q is not all, none, steady or a count such as 10k", text)
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (p Preloaded) MarshalText() ([]byte, error) {
	switch {
	case p.Steady != nil:
		return []byte("steady " + *p.Steady), nil
	case p.All:
		return []byte("all"), nil
	case p.Top == 0:
		return []byte("none"), nil
	}
	return p.Top.MarshalText()
}
