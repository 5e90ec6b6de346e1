package system

import (
	"testing"

	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
)

func TestASteadyStartIsSizedByWhatItStores(t *testing.T) {
	const mb = 1e6
	for settings, want := range map[string]struct{ least, most int64 }{
		// A million null markers, at about 200 bytes each.
		`data: {products: 100}, traffic: {a: {rate: 100k, keys: {absent: 1M}}}, mitigations: {null_cache: true}`: {
			150 * mb, 250 * mb,
		},
		// A thousand products, of a catalogue that is over any limit.
		`data: {products: 10M, value_size: 2KB}, traffic: {a: {rate: 1k, keys: {uniform: 1k}}}`: {2 * mb, 3 * mb},
	} {
		yaml := `{duration: 1s, cache: {preload: steady}, ` + settings + `}`
		document, err := scenarios.Parse("drill.yaml", ".", []byte(yaml))
		noError(t, err)
		s, err := document.Resolve(scenarios.Options{})
		noError(t, err)
		r := reference{base: newBase(nil, s, s.Variants[0])}
		noError(t, r.checkSize())
		need, err := demandOf(s, target.Backends{})
		noError(t, err)
		if need.redisBytes < want.least || need.redisBytes > want.most {
			t.Errorf("%s needs %d bytes, want %d to %d", settings, need.redisBytes, want.least, want.most)
		}
	}
}
