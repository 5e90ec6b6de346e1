package loadgen

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cachedrill/cachedrill/loadgen/trace"
	"github.com/cachedrill/cachedrill/units"
)

// DefaultZipf is the exponent of a stream that names no keys.
const DefaultZipf = 1.2

// Absent IDs lie in [absentFrom, absentUntil), above any catalogue.
const (
	absentFrom  = 1 << 32
	absentUntil = 1 << 40
)

// Limits on a file of keys, and on each of them.
const maxKeyFile, maxKey units.Size = 256 << 20, 64 << 10

// Keys says which keys a stream asks for. At most one of Zipf, Uniform, IDs,
// Absent and Trace is set; with none, it is Zipf at DefaultZipf.
type Keys struct {
	Zipf    *float64      `yaml:"zipf" min:"0" max:"10" doc:"Ask for the key of rank r in proportion to r to the minus this; 0 is uniform."`
	Top     units.Count   `yaml:"top" scale:"true" max:"4000M" doc:"With zipf: ask only for this many of the most popular keys."`
	File    string        `yaml:"file" path:"true" doc:"With zipf: a file of real keys, one a line, most popular first."`
	Uniform units.Count   `yaml:"uniform" scale:"true" min:"1" max:"4000M" doc:"Ask evenly for IDs from 1 to this."`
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
	if *a = (Absent{Malformed: word == "malformed"}); a.Malformed || word == "random" {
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
	return DefaultZipf, k.choices() == 0
}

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
	case k.IDs != nil && len(k.IDs) == 0:
		return errors.New("ids is empty")
	case k.Speed != 0 && k.Trace == nil:
		return errors.New("speed goes with trace")
	}
	return nil
}

// A picker turns a request's dice into its key.
type picker func(dice) (id int64, key string)

// picker is for every kind of Keys but a trace.
func (k Keys) picker(keyspace int64) (picker, error) {
	switch {
	case k.Uniform > 0:
		return func(d dice) (int64, string) { return 1 + d.below(int64(k.Uniform)), "" }, nil
	case k.Absent != nil:
		return k.Absent.pick, nil
	case k.IDs != nil:
		return listed(k.IDs, keyspace), nil
	}
	var names []string
	if k.File != "" {
		var err error
		if names, err = ReadKeys(k.File); err != nil {
			return nil, fmt.Errorf("reading keys: %w", err)
		}
		keyspace = int64(len(names))
	}
	if top := int64(k.Top); top > 0 && (top < keyspace || keyspace == 0) {
		keyspace = top
	}
	if keyspace < 1 {
		return nil, errors.New("zipf needs to know how many keys there are; give top or file")
	}
	s, _ := k.Exponent()
	z := newZipf(s, keyspace)
	return func(d dice) (int64, string) {
		rank := z.draw(d)
		if names == nil {
			return rank, ""
		}
		return rank, names[rank-1]
	}, nil
}

func (a Absent) pick(d dice) (int64, string) {
	count := int64(a.Count)
	if count == 0 {
		count = absentUntil - absentFrom - 1
	}
	id := absentFrom + 1 + d.below(count)
	if a.Malformed {
		id = -id
	}
	return id, ""
}

func listed(keys []string, keyspace int64) picker {
	ids, texts := make([]int64, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		if ids[i] = idOf(key, keyspace); strconv.FormatInt(ids[i], 10) != key {
			texts[i] = key
		}
	}
	return func(d dice) (int64, string) {
		i := d.below(int64(len(ids)))
		return ids[i], texts[i]
	}
}

// idOf is the ID that stands for a key: its number, or else a product that its
// text picks.
func idOf(key string, keyspace int64) int64 {
	if strings.Trim(key, "-0123456789") == "" { // spares text the cost of an error
		if id, err := strconv.ParseInt(key, 10, 64); err == nil {
			return id
		}
	}
	d := dice(hashText(key))
	return 1 + d.below(keyspace)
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
		switch key = strings.TrimSpace(key); {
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
