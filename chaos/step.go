package chaos

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// A Step is one fault on the timeline.
type Step struct {
	At    time.Duration `yaml:"at" required:"true" doc:"When the fault starts."`
	For   time.Duration `yaml:"for" doc:"How long it lasts. Without this, a fault that needs lifting lasts until the run ends."`
	Name  string        `yaml:"name" doc:"A name for expectations to refer to."`
	Node  string        `yaml:"node" doc:"The one Redis node to hit: primary, replica, sentinel-1 to 3, or shard-1 to 3."`
	Proxy string        `yaml:"proxy" doc:"For latency, down, blackhole, reset and bandwidth: the name of the proxy to hit."`
	Kinds `yaml:",oneof=kind"`
}

// chosen returns the kind that is set, and its name.
func (k Kinds) chosen() (fault, string) {
	for field, value := range reflect.ValueOf(k).Fields() {
		if !value.IsNil() {
			return value.Interface().(fault), field.Tag.Get("yaml") // kindOf makes this safe
		}
	}
	return nil, ""
}

// Kind returns the name of the step's fault, such as "redis_down".
func (s Step) Kind() string {
	_, kind := s.chosen()
	return kind
}

// Label returns a few words for a plot, such as "Redis cut off".
func (s Step) Label() string { return s.traits().label }

// OnDatabase reports whether the fault is aimed at the database.
func (s Step) OnDatabase() bool {
	return strings.HasPrefix(s.Kind(), "db_") || s.Proxy == databaseProxy
}

// onRedis reports whether the fault is aimed at Redis, if it is aimed at any server.
func (s Step) onRedis() bool { return !s.OnDatabase() && (s.Proxy == "" || s.Proxy == redisProxy) }

// takesProxy reports whether the kind is a network fault that names no server.
func (k Kinds) takesProxy() bool {
	return k.Down != nil || k.Latency != nil || k.Blackhole != nil || k.Reset != nil || k.Bandwidth != nil
}

func (s Step) traits() traits {
	f, _ := s.chosen()
	switch {
	case f == nil:
		return traits{}
	case s.OnDatabase():
		return f.describe("Database")
	case !s.onRedis():
		return f.describe(s.Proxy)
	}
	return f.describe(strings.TrimSpace("Redis " + s.Node))
}

// Check rejects settings that the step's kind would ignore.
func (s Step) Check() error {
	t := s.traits()
	takesNode := s.onRedis() && t.needs != needsNothing && t.needs != needsReplica
	switch {
	case s.Kind() == "":
		return errors.New("the fault has no kind")
	case (t.once || t.instant) && s.For > 0:
		return fmt.Errorf("%s happens once, so it takes no `for`", s.Kind())
	case s.takesProxy() && s.Proxy == "":
		return fmt.Errorf("%s needs `proxy`: redis, database, or another name under `proxies`", s.Kind())
	case !s.takesProxy() && s.Proxy != "":
		return fmt.Errorf("%s takes no `proxy`; latency, down, blackhole, reset and bandwidth do", s.Kind())
	case s.Node != "" && !takesNode:
		return fmt.Errorf("%s is not aimed at one Redis node, so it takes no `node`", s.Kind())
	}
	return nil
}
