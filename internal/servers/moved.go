package servers

import (
	"context"

	"github.com/cachedrill/cachedrill/internal/servers/docker"
	"github.com/cachedrill/cachedrill/internal/servers/endpoint"
	"github.com/cachedrill/cachedrill/internal/servers/external"
	"github.com/cachedrill/cachedrill/internal/servers/local"
	"github.com/cachedrill/cachedrill/internal/servers/meter"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

// These have moved, and stay here until their users have followed.
const (
	Auto, Local, Docker, Embedded, URL = spec.Auto, spec.Local, spec.Docker, spec.Embedded, spec.URL
	Single, AOF, Sentinel, Cluster     = spec.Single, spec.AOF, spec.Sentinel, spec.Cluster
)

type (
	RedisSettings = spec.Redis
	DBSettings    = spec.Database
	ChoiceError   = spec.ChoiceError
)

type (
	Stats       = meter.Stats
	Endpoint    = endpoint.Redis
	Process     = local.Process
	TempDir     = local.TempDir
	OwnRedis    = external.Redis
	OwnDB       = external.Database
	MemoryGuard = external.MemoryGuard
	Tag         = external.Tag
)

var (
	Spawn, NewTempDir                      = local.Spawn, local.NewTempDir
	DialRedis, DialDB, NewTag, BackstopTTL = external.DialRedis, external.DialDB, external.NewTag, external.BackstopTTL
	UseTestcontainers                      = docker.UseTestcontainers
)

func CheckRedisForm(address string) error {
	_, err := endpoint.RedisAt(address).Options()
	return err
}

func CheckDBForm(address string) error {
	_, err := endpoint.ParseMySQL(address)
	return err
}

func (r *Redis) Own() *OwnRedis { return r.external }

func (d *Database) Claim(ctx context.Context, tag Tag) error {
	return d.external.AcquireLease(ctx, tag)
}

func (d *Database) CheckConnections(ctx context.Context, pool int) error {
	return d.external.CheckConnections(ctx, pool)
}

func (d *Database) RemoveLeftovers(ctx context.Context, dead []Tag) ([]Tag, error) {
	return d.external.RemoveLeftovers(ctx, dead)
}
