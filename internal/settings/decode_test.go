package settings

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// config uses every tag and every kind of field.
type config struct {
	Common  `yaml:",inline"`
	Timeout time.Duration            `yaml:"timeout" default:"1s" min:"1ms" max:"1m" doc:"Of each request."`
	Workers int                      `yaml:"workers" default:"10" min:"2" max:"1k" scale:"true"`
	Rate    units.Rate               `yaml:"rate" scale:"true"`
	Seed    uint64                   `yaml:"seed"`
	Skew    float64                  `yaml:"skew" max:"5"`
	Warm    bool                     `yaml:"warm" default:"true"`
	Header  *bool                    `yaml:"header"`
	Policy  string                   `yaml:"policy" default:"lru" enum:"lru,lfu"`
	IDs     []int                    `yaml:"ids" min:"1"`
	Phases  map[string]time.Duration `yaml:"phases"`
	Pool    pool                     `yaml:"pool"`
	Spare   *pool                    `yaml:"spare"`
	Keys    *keyFile                 `yaml:"keys"`
	Streams []stream                 `yaml:"streams"`
	Faults  []fault                  `yaml:"faults"`
	Derived int                      `yaml:"-"`
}

type Common struct {
	Name string `yaml:"name"`
}

type pool struct {
	Size int `yaml:"size" default:"4" scale:"true"`
	Idle int `yaml:"idle"`
}

var errIdle = errors.New("idle is over size")

func (p pool) Check() error {
	if p.Idle > p.Size {
		return errIdle
	}
	return nil
}

// A keyFile may be written as the file's name alone.
type keyFile struct {
	File  string `yaml:"file" required:"true" path:"true"`
	Limit int    `yaml:"limit" min:"1"`
}

func (k *keyFile) UnmarshalText(text []byte) error {
	k.File = string(text)
	return nil
}

type stream struct {
	Name string     `yaml:",key"`
	Rate units.Rate `yaml:"rate" default:"5" scale:"true"`
}

type fault struct {
	At    time.Duration `yaml:"at"`
	Kinds faultKinds    `yaml:",oneof=kind"`
}

type faultKinds struct {
	Flush  *struct{} `yaml:"flush" doc:"Empties the cache."`
	Resize *pool     `yaml:"resize"`
}

// decode reads text as the file s.yaml in the folder dir, after applying each PATH=VALUE.
func decode(text string, assignments ...string) (config, error) {
	tree, err := Parse("s.yaml", []byte(text))
	if err != nil {
		return config{}, err
	}
	for _, assignment := range assignments {
		tree, err = tree.Set(assignment)
		if err != nil {
			return config{}, err
		}
	}
	return Decode[config](tree, "dir")
}

func TestDefaults(t *testing.T) {
	want := config{Timeout: time.Second, Workers: 10, Warm: true, Policy: "lru", Pool: pool{Size: 4}}
	fromNil, err := Decode[config](nil, "")
	if err != nil {
		t.Fatal(err)
	}
	for source, got := range map[string]config{
		"Default":          Default[config](),
		"a nil tree":       fromNil,
		"an empty file":    Must[config](""),
		"only a comment":   Must[config]("# nothing\n"),
		"an empty section": Must[config]("pool:"),
	} {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, want %+v", source, got, want)
		}
	}
}

func TestABadDefaultPanics(t *testing.T) {
	type broken struct {
		Wait time.Duration `yaml:"wait" default:"5"`
	}
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, `broken: `) {
			t.Errorf("the panic was %q", message)
		}
	}()
	Default[broken]()
}

func TestDecode(t *testing.T) {
	inDir := filepath.Join("dir", "k.txt")
	// Each function changes the defaults into what the text should give.
	for text, change := range map[string]func(*config){
		"name: 007":                    func(c *config) { c.Name = "007" },
		"timeout: 1ms":                 func(c *config) { c.Timeout = time.Millisecond },
		"timeout: 60s":                 func(c *config) { c.Timeout = time.Minute },
		"workers: 1k":                  func(c *config) { c.Workers = 1000 },
		"rate: 6k/m":                   func(c *config) { c.Rate = 100 },
		"seed: 18446744073709551615":   func(c *config) { c.Seed = 1<<64 - 1 },
		"skew: 1.2":                    func(c *config) { c.Skew = 1.2 },
		"warm: Off":                    func(c *config) { c.Warm = false },
		"header: no":                   func(c *config) { c.Header = new(false) },
		"policy: LFU":                  func(c *config) { c.Policy = "lfu" },
		"ids: [3, 1k]":                 func(c *config) { c.IDs = []int{3, 1000} },
		"ids: 3":                       func(c *config) { c.IDs = []int{3} },
		"phases: {a: 2s}":              func(c *config) { c.Phases = map[string]time.Duration{"a": 2 * time.Second} },
		"pool: {idle: 2}":              func(c *config) { c.Pool.Idle = 2 },
		"spare: true":                  func(c *config) { c.Spare = &pool{Size: 4} },
		"spare: false":                 func(*config) {},
		"spare: {idle: 1}":             func(c *config) { c.Spare = &pool{Size: 4, Idle: 1} },
		"keys: k.txt":                  func(c *config) { c.Keys = &keyFile{File: inDir} },
		"keys: /k.txt":                 func(c *config) { c.Keys = &keyFile{File: "/k.txt"} },
		"keys: {file: k.txt}":          func(c *config) { c.Keys = &keyFile{File: inDir} },
		"streams: {z: {rate: 1}, a: }": func(c *config) { c.Streams = []stream{{"z", 1}, {"a", 5}} },
		"faults: [{kind: Flush}]":      func(c *config) { c.Faults = []fault{{Kinds: faultKinds{Flush: &struct{}{}}}} },
		"faults: [{at: 1s, kind: resize, idle: 1}]": func(c *config) {
			c.Faults = []fault{{time.Second, faultKinds{Resize: &pool{Size: 4, Idle: 1}}}}
		},
		"pool: &p {size: 9, idle: 1}\nspare: {<<: *p, idle: 2}": func(c *config) {
			c.Pool, c.Spare = pool{Size: 9, Idle: 1}, &pool{Size: 9, Idle: 2}
		},
		"pool: {<<: [{size: 7}, {size: 8, idle: 3}]}": func(c *config) { c.Pool = pool{Size: 7, Idle: 3} },
	} {
		want := Default[config]()
		change(&want)
		if got, err := decode(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v\n\twant %+v", text, got, err, want)
		}
	}
}

func TestErrorsNameLineAndSetting(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		// Scalars and their ranges.
		{"timeout: 5", `2: timeout: "5" has no unit`},
		{"timeout: 999us", "2: timeout: 999µs is under the least allowed, 1ms"},
		{"timeout: 61s", "2: timeout: 1m1s is over the limit of 1m"},
		{"workers: 0", "2: workers: 0 is under the least allowed, 2"},
		{"workers: 1001", "2: workers: 1001 is over the limit of 1k"},
		{"workers: 2.5", `2: workers: "2.5" is not a whole number`},
		{"seed: -1", `2: seed: "-1" is not a whole number`},
		{"skew: -1", `2: skew: "-1" is not a number of 0 or more`},
		{"skew: NaN", `2: skew: "NaN" is not a number of 0 or more`},
		{"skew: Inf", `2: skew: "Inf" is not a number of 0 or more`},
		{"skew: 5.5", "2: skew: 5.5 is over the limit of 5"},
		{"warm: 1", `2: warm: "1" is not true or false`},
		{"policy: lfv", `2: policy: unknown value "lfv"; did you mean "lfu"?`},
		{"policy: random", `2: policy: unknown value "random"; choose from lru, lfu`},
		{"ids:\n- 1\n- 0", "4: ids.1: 0 is under the least allowed, 1"},
		{"phases:\n  a: 1s\n  b: soon", `4: phases.b: "soon" is not a duration`},
		{"streams:\n  web:\n    rate: fast", `4: streams.web.rate: "fast" is not a rate`},

		// Values of the wrong shape.
		{"workers:", "2: workers: has no value"},
		{"workers: [1]", "2: workers: takes one value, not a list or mapping"},
		{"spare:", "2: spare: has no value; write true, false or its settings"},
		{"pool: 5", "2: pool: takes settings, written as a mapping of: size, idle"},
		{"ids: {a: 1}", "2: ids: takes a list"},
		{"streams: [a]", "2: streams: takes a mapping by name"},
		{"phases: 1s", "2: phases: takes a mapping of names to values"},

		// Keys.
		{"pool:\n  size: 1\n  idel: 1", `4: pool: unknown key "idel"; did you mean "idle"?`},
		{"derived: 1", `2: unknown key "derived"`},
		{"keys: {limit: 1}", "2: keys: file is required"},
		{"name: again", `2: "name" is given twice`},
		{"[a]: 1", "2: a key must be plain text"},

		// One of several kinds.
		{"faults:\n- {at: 1s}", "3: faults.0: kind is required: one of flush, resize"},
		{"faults:\n- at: 1s\n  kind: flsh", `4: faults.0: unknown kind "flsh"; did you mean "flush"?`},
		{"faults:\n- {kind: flush, size: 1}", `3: faults.0: unknown key "size"`},

		// Check methods.
		{"pool:\n  idle: 5", "2: pool: idle is over size"},
		{"spare: {idle: 5}", "2: spare: idle is over size"},
		{"faults:\n- {kind: resize, idle: 5}", "3: faults.0: idle is over size"},
	} {
		_, err := decode("name: first line\n" + c.text)
		if err == nil || !strings.HasPrefix(err.Error(), "s.yaml:"+c.want) {
			t.Errorf("%q gave %v\n\twant s.yaml:%s", c.text, err, c.want)
		}
	}
}

func TestAnErrorWrapsItsCause(t *testing.T) {
	if _, err := decode("pool: {idle: 5}"); !errors.Is(err, errIdle) {
		t.Errorf("got %v", err)
	}
}

func TestFiles(t *testing.T) {
	if files := Files(new(Must[config]("keys: k.txt"))); !reflect.DeepEqual(files, []string{"k.txt"}) {
		t.Errorf("got %q", files)
	}
}
