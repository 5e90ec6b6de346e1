package scenarios

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/servers/spec"
	"github.com/cachedrill/cachedrill/internal/settings"
	"github.com/cachedrill/cachedrill/loadgen"
	"github.com/cachedrill/cachedrill/loadgen/endpoint"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/target/cache"
	"github.com/cachedrill/cachedrill/units"
)

// Common is what all variants of a scenario share.
type Common struct {
	Name        string        `yaml:"name" doc:"The scenario's name; by default, that of its file."`
	Description string        `yaml:"description" doc:"A sentence for the report."`
	Duration    time.Duration `yaml:"duration" required:"true" min:"50ms" max:"24h" doc:"How long each variant is under load."`
	Timeout     time.Duration `yaml:"timeout" default:"1s" min:"1ms" max:"10m" doc:"Of each request, from its scheduled instant."`
	Interval    time.Duration `yaml:"interval" min:"50ms" max:"1h" doc:"The step of the timeline: 1s, or less if the duration, phases or windows need it."`
	Settle      time.Duration `yaml:"settle" max:"1h" doc:"Load before t=0, which is not judged."`
	Pause       time.Duration `yaml:"pause" default:"15s" max:"1h" doc:"With --start-at: the time allowed between one run and the next."`
	MaxLag      time.Duration `yaml:"max_lag" default:"10ms" min:"1us" max:"1m" doc:"A run is invalid if the generator's own p99 lag is over this."`
	Seed        uint64        `yaml:"seed" default:"1" doc:"The same seed gives the same requests at the same instants."`

	Audit     []string                 `yaml:"audit" doc:"Run these checks of cachedrill audit in place of a timeline. No duration is then needed."`
	AuditRate units.Rate               `yaml:"audit_rate" min:"1" max:"1M" doc:"With audit: the rate of the checks; by default one that the service holds easily."`
	Phases    map[string]time.Duration `yaml:"phases" doc:"When each named phase starts; it ends where the next starts."`
	Traffic   []loadgen.Stream         `yaml:"traffic" required:"true" doc:"The streams of requests, by name."`
	Faults    []chaos.Step             `yaml:"faults" doc:"What goes wrong, and when."`
	Abort     []verdict.Abort          `yaml:"abort" doc:"Conditions that stop the load and lift the faults."`
	Proxies   chaos.Proxies            `yaml:"proxies" doc:"Proxies in front of your own service's Redis, database and other dependencies."`
	DBServer  spec.Database            `yaml:"db_server" doc:"The database server that the run starts."`
}

// Setup is what a variant may change. The exception is data, which all variants share.
type Setup struct {
	target.Settings `yaml:",inline"`
	Standby         cache.Mitigations    `yaml:"standby" doc:"Settings of the mitigations that enable faults switch on."`
	Redis           spec.Redis           `yaml:"redis" doc:"The Redis that the run starts."`
	Retries         *loadgen.Retries     `yaml:"retries" doc:"How clients try again; by default they do not."`
	Target          *Target              `yaml:"target" doc:"Your own service, in place of the reference one."`
	Expect          []record.Expectation `yaml:"expect" doc:"What must hold for the variant to pass."`
}

// IsReference reports whether the load goes to the reference service: the one
// in this process, or one that cachedrill serve runs at the target's URL.
func (s Setup) IsReference() bool { return s.Target == nil || s.Target.Reference }

// Target is a service that is reached by its URL, such as the user's own.
type Target struct {
	endpoint.HTTP `yaml:",inline"`
	Command       []string          `yaml:"command" doc:"Starts the service for each run, once the proxies are up. No shell reads it."`
	Dir           string            `yaml:"dir" doc:"The folder in which command, stop and reset run; by default the scenario's own."`
	Env           map[string]string `yaml:"env" doc:"Added to the environment of command, stop and reset."`
	Ready         string            `yaml:"ready" doc:"A URL that answers 2xx once the service is ready; by default its port is tried."`
	StartTimeout  time.Duration     `yaml:"start_timeout" default:"60s" min:"1ms" max:"1h" doc:"How long reset may take, and how long the service may take to be ready."`
	Stop          []string          `yaml:"stop" doc:"Stops what command started, in place of SIGTERM; such as [docker, compose, down]."`
	StopTimeout   time.Duration     `yaml:"stop_timeout" default:"30s" min:"1ms" max:"1h" doc:"How long the service may take to stop before it is killed."`
	Reset         []string          `yaml:"reset" doc:"Runs before each run, so that one variant does not warm the next."`
	RedisKey      string            `yaml:"redis_key" doc:"The Redis key that holds {key}, for expire faults. Needs --allow-expire."`
	Reference     bool              `yaml:"reference" doc:"The service is cachedrill serve: check its answers against data, and read its counters."`
	Metrics       Sources           `yaml:"metrics" doc:"Where the hit ratio and database queries come from."`
}

// Check leaves the requests to Scenario.CheckEnvironment, since they need the environment.
func (t Target) Check() error {
	if t.URL == "" {
		return errors.New("url is required")
	}
	if len(t.Stop) > 0 && len(t.Command) == 0 {
		return errors.New("stop goes with command: cachedrill stops only a service that it started")
	}
	return nil
}

// commandDir gives the folder in which a target's commands run, from the setting target.dir.
func (d Document) commandDir(setting string) string {
	if filepath.IsAbs(setting) {
		return setting
	}
	return filepath.Join(d.Dir, setting)
}

// A config is the settings of one run: the top level, with one variant merged over it.
type config struct {
	Common `yaml:",inline"`
	Setup  `yaml:",inline"`
}

// variantKeys are the keys that a variant may have.
func variantKeys() []string {
	return slices.DeleteFunc(settings.Schema[Setup]().PropertyOrder, func(key string) bool { return key == "data" })
}

// Schema is the JSON Schema of a scenario file.
func Schema() *jsonschema.Schema {
	variant := settings.Schema[Setup]()
	delete(variant.Properties, "data")
	variant.PropertyOrder = variantKeys()
	s := settings.Schema[config]()
	s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "cachedrill scenario"
	s.Required = slices.DeleteFunc(s.Required, func(key string) bool { return key == "duration" })
	s.AnyOf = []*jsonschema.Schema{{Required: []string{"duration"}}, {Required: []string{"audit"}}}
	s.Properties["variants"] = &jsonschema.Schema{
		Type: "object", AdditionalProperties: variant,
		Description: "The ways to run the scenario, by name. Each is laid over the top-level settings.",
	}
	return s
}
