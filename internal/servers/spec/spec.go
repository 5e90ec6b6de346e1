// Package spec describes the servers that a run asks for: where they come from
// (the mode) and how they are set up (the settings that a scenario gives).
//
// It starts nothing and imports no client or driver, so code that only reads
// scenarios does not have to compile them. Package servers acts on a spec.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// The modes say where a server comes from.
const (
	Local    = "local"    // a program on this machine
	Docker   = "docker"   // a container
	Embedded = "embedded" // an imitation inside this process
	URL      = "url"      // a server that the user runs
)

// Auto is not a mode. It chooses the first of Local, Docker and Embedded that works.
const Auto = "auto"

// The topologies of a Redis that a run starts.
const (
	Single   = "single"
	AOF      = "aof"
	Sentinel = "sentinel"
	Cluster  = "cluster"
)

// ClusterSlots is the number of hash slots that the shards of a Redis Cluster share.
const ClusterSlots = 16384

// Redis describes the Redis that a run starts.
type Redis struct {
	Topology   string        `yaml:"topology" default:"single" enum:"single,aof,sentinel,cluster" doc:"One server; one with an append-only file; a primary, a replica and three Sentinels; or three shards."`
	Replicas   bool          `yaml:"replicas" doc:"Give each shard of the cluster topology a replica, which takes over when its primary is down."`
	MaxMemory  units.Size    `yaml:"maxmemory" max:"1024GiB" doc:"The memory limit of each node. Without this there is none."`
	Eviction   string        `yaml:"eviction" default:"allkeys-lru" enum:"noeviction,allkeys-lru,allkeys-lfu,allkeys-random,volatile-lru,volatile-lfu,volatile-random,volatile-ttl" doc:"What a node does at its memory limit."`
	DownAfter  time.Duration `yaml:"down_after" default:"1s" min:"200ms" max:"10m" doc:"How long a node is silent before Sentinels or other shards call it down."`
	MasterName string        `yaml:"master_name" doc:"The name that the Sentinels know the primary by, for your own service to ask for. The default is cachedrill."`
	Image      string        `yaml:"image" doc:"The image for --redis docker. The default is CACHEDRILL_REDIS_IMAGE, or else redis:7.4."`
}

var masterNamePattern = regexp.MustCompile(`^[\w.-]*$`)

// Check refuses replicas in a topology that has no shards, and a name that Sentinels would not take.
func (r Redis) Check() error {
	if r.Replicas && r.Topology != Cluster {
		return fmt.Errorf("replicas goes with topology: cluster, not %s; sentinel has its replica already", r.Topology)
	}
	if !masterNamePattern.MatchString(r.MasterName) {
		return errors.New("master_name takes letters, digits, dots, - and _")
	}
	return nil
}

// DockerImage returns the image to run in Docker mode.
func (r Redis) DockerImage() string {
	return cmp.Or(r.Image, os.Getenv("CACHEDRILL_REDIS_IMAGE"), "redis:7.4")
}

// Database describes the database server that a run starts.
type Database struct {
	Image    string `yaml:"image" doc:"The image for --db docker. The default is CACHEDRILL_DB_IMAGE, or else mariadb:11.4."`
	Throttle string `yaml:"throttle" default:"auto" enum:"auto,cgroup,signals" doc:"How --db local is held to database.cpu: by a cgroup, by SIGSTOP and SIGCONT, or by the first of those that works."`
}

// DockerImage returns the image to run in Docker mode.
func (d Database) DockerImage() string {
	return cmp.Or(d.Image, os.Getenv("CACHEDRILL_DB_IMAGE"), "mariadb:11.4")
}

// A ChoiceError says that the user chose a server that cannot do what is asked.
// A server that is missing or will not start gives an ordinary error.
type ChoiceError struct{ error }

// BadChoice formats a ChoiceError.
func BadChoice(format string, args ...any) error { return ChoiceError{fmt.Errorf(format, args...)} }
