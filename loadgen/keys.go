package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cachedrill/cachedrill/loadgen/internal/random"
	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/units"
)

// defaultZipf is the exponent of a stream that names no keys.
const defaultZipf = 1.2

// Absent IDs lie in [absentFrom, absentUntil), above any catalogue.
const (
	absentFrom  = 1 << 32
	absentUntil = 1 << 40
)

// Limits on a file of keys, and on each of them.
const maxKeyFile, maxKey units.Size = 256 << 20, 64 << 10

// Keys says which keys a stream asks for. At most one of Zipf, Uniform, IDs,
// Absent and Trace is set; with none, it is Zipf with the exponent 1.2.
type Keys struct {
	Zipf    *float64      `yaml:"zipf" min:"0" max:"10" doc:"Ask for the key of rank r in proportion to r to the minus this; 0 is uniform."`
	Top     units.Count   `yaml:"top" scale:"true" max:"4000M" doc:"With zipf: ask only for this many of the most popular keys."`
	File    string        `yaml:"file" path:"true" doc:"With zipf: a file of real keys, one a line, most popular first."`
	Uniform units.Count   `yaml:"uniform" scale:"true" min:"1" max:"4000M" doc:"Ask evenly for this many IDs, from the first."`
	Offset  units.Count   `yaml:"offset" scale:"true" max:"4000M" doc:"With zipf or uniform: skip this many IDs, so that the first is offset + 1."`
	IDs     []string      `yaml:"ids" doc:"Ask evenly for these IDs or, of your own service, these keys."`
	Absent  *Absent       `yaml:"absent" doc:"Ask for IDs that do not exist: random (never the same), a count (that many, repeated) or malformed."`
	Trace   *trace.Source `yaml:"trace" doc:"Replay the keys of a file: in a loop at the stream's rate or, with no rate, once at the recorded timing."`
	Speed   float64       `yaml:"speed" min:"0.001" max:"1000000" doc:"With a trace at its recorded timing: play it this many times as fast."`
}

// Absent is a choice of IDs that do not exist.
type Absent struct {
	Count     units.Count `yaml:"count" scale:"true" max:"4000M" doc:"Repeat this many IDs; by default none repeats."`
	Malformed bool        `yaml:"malformed" doc:"Use negative IDs, which cannot be valid."`
}

// UnmarshalText reads random, malformed or a count.
func (a *Absent) UnmarshalText(text []byte) error {
	word := strings.ToLower(string(text))
	*a = Absent{Malformed: word == "malformed"}
	if a.Malformed || word == "random" {
		return nil
	}
	count, err := units.ParseCount(string(text))
	if err != nil || count < 1 || count > 4e9 {
		return fmt.Errorf("%q is not random, malformed or a count from 1 to 4000M", text)
	}
	a.Count = count
	return nil
}

// Exponent gives the Zipf exponent, if that is how keys are chosen.
func (k Keys) Exponent() (s float64, ok bool) {
	if k.Zipf != nil {
		return *k.Zipf, true
	}
	return defaultZipf, k.choices() == 0
}

// Given reports whether the scenario says anything about which keys to ask for.
func (k Keys) Given() bool { return k.File != "" || k.choices() > 0 }

// choices counts the settings that exclude one another.
func (k Keys) choices() (n int) {
	for _, set := range []bool{k.Zipf != nil, k.Uniform != 0, k.IDs != nil, k.Absent != nil, k.Trace != nil} {
		if set {
			n++
		}
	}
	return n
}

// Check reports settings that do not go together.
func (k Keys) Check() error {
	s, ranked := k.Exponent()
	switch {
	case k.choices() > 1:
		return errors.New("keys takes only one of zipf, uniform, ids, absent and trace")
	case !(s >= 0 && s <= 10):
		return fmt.Errorf("zipf must be between 0 and 10, not %v", s)
	case !ranked && (k.Top != 0 || k.File != ""):
		return errors.New("top and file go with zipf; {zipf: 0, file: FILE} asks for a file's keys evenly")
	case k.Offset != 0 && (k.File != "" || !ranked && k.Uniform == 0):
		return errors.New("offset goes with zipf or uniform, and not with a file of keys")
	case k.IDs != nil && len(k.IDs) == 0:
		return errors.New("ids is empty")
	case k.Speed != 0 && k.Trace == nil:
		return errors.New("speed goes with trace")
	}
	return nil
}

// A picker draws a request's key. The text is empty for a key that is just its ID.
type picker func(random.RNG) (id int64, text string)

// picker is for every kind of Keys but a trace.
func (k Keys) picker(keyspace int64) (picker, error) {
	switch {
	case k.Uniform > 0:
		first, count := int64(k.Offset)+1, int64(k.Uniform)
		return func(rng random.RNG) (int64, string) { return first + rng.Int64N(count), "" }, nil
	case k.Absent != nil:
		return k.Absent.pick, nil
	case k.IDs != nil:
		return listPicker(k.IDs, keyspace), nil
	}
	ranking, err := k.ranking(keyspace)
	if err != nil {
		return nil, err
	}
	if ranking.size < 1 {
		return nil, errors.New("zipf needs to know how many keys there are; give top or file")
	}
	zipf := random.NewZipf(ranking.exponent, ranking.size)
	return func(rng random.RNG) (int64, string) {
		rank := zipf.Draw(rng)
		return ranking.offset + rank, ranking.name(rank)
	}, nil
}

// A ranking is keys of ranks 1 to size, each as popular as its rank to the power of minus the exponent.
type ranking struct {
	offset   int64 // a key's ID is its rank plus this
	size     int64
	exponent float64
	names    []string // nil unless the keys come from a file
}

// ranking is for Zipf and uniform keys. It reads their file, if they have one.
func (k Keys) ranking(keyspace int64) (*ranking, error) {
	if k.Uniform > 0 {
		return &ranking{offset: int64(k.Offset), size: int64(k.Uniform)}, nil
	}
	r := &ranking{offset: int64(k.Offset), size: max(keyspace-int64(k.Offset), 0)}
	r.exponent, _ = k.Exponent()
	if k.File != "" {
		names, err := ReadKeys(k.File)
		if err != nil {
			return nil, fmt.Errorf("reading keys: %w", err)
		}
		r.names, r.size = names, int64(len(names))
	}
	if top := int64(k.Top); top > 0 && (top < r.size || r.size == 0) {
		r.size = top
	}
	return r, nil
}

func (r *ranking) name(rank int64) string {
	if r.names == nil {
		return ""
	}
	return r.names[rank-1]
}

func (a Absent) pick(rng random.RNG) (int64, string) {
	count := cmp.Or(int64(a.Count), absentUntil-absentFrom-1)
	id := absentFrom + 1 + rng.Int64N(count)
	if a.Malformed {
		id = -id
	}
	return id, ""
}

// listPicker picks evenly among keys.
func listPicker(keys []string, keyspace int64) picker {
	ids, texts := make([]int64, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		ids[i] = IDOf(key, keyspace)
		if strconv.FormatInt(ids[i], 10) != key {
			texts[i] = key
		}
	}
	return func(rng random.RNG) (int64, string) {
		i := rng.Int64N(int64(len(ids)))
		return ids[i], texts[i]
	}
}

// IDOf is the ID that stands for a key: its number, or else a hash of its text in 1..keyspace.
func IDOf(key string, keyspace int64) int64 {
	if strings.Trim(key, "-0123456789") == "" { // a failed ParseInt would allocate
		if id, err := strconv.ParseInt(key, 10, 64); err == nil {
			return id
		}
	}
	rng := random.RNG(random.Hash(key))
	return 1 + rng.Int64N(keyspace)
}

// ReadKeys reads a file of keys, one a line.
func ReadKeys(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > int64(maxKeyFile) {
		return nil, fmt.Errorf("%s must be a regular file of at most %v", path, maxKeyFile)
	}
	var whole strings.Builder
	if _, err := io.Copy(&whole, transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, err
	}
	keys, line := make([]string, 0, strings.Count(whole.String(), "\n")+1), 0
	for key := range strings.Lines(whole.String()) {
		line++
		key = strings.TrimSpace(key)
		switch {
		case strings.ContainsAny(key, "\x00\r"):
			return nil, fmt.Errorf("%s:%d: a control character in a key; the file must be text with one key a line", path, line)
		case len(key) > int(maxKey):
			return nil, fmt.Errorf("%s:%d: a key of over %v; the file must be text with one key a line", path, line, maxKey)
		case key != "":
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no keys", path)
	}
	return keys, nil
}
