package servers

import "github.com/cachedrill/cachedrill/internal/servers/spec"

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
