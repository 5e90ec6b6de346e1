package scenarios

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRangesThatTouchStillTouchAtEveryScale(t *testing.T) {
	d, err := Parse("s.yaml", ".", []byte(`duration: 8s
data: {products: 510001}
cache: {batch: {offset: 1, top: 10k, expires: 1s}}
traffic:
  sale: {rate: 45k, keys: {offset: 1, uniform: 10k}}
  shoppers: {rate: 180k, keys: {offset: 10001, zipf: 1, top: 500k}}`))
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		s, err := d.Resolve(Options{Scale: rapid.Float64Range(0.01, 3).Draw(t, "scale")})
		if err != nil {
			t.Fatal(err)
		}
		batch, sale, shoppers := s.Variants[0].Cache.Batch, s.Traffic[0].Keys, s.Traffic[1].Keys
		sameIDs := batch.Offset == sale.Offset && batch.Top == sale.Uniform
		if !sameIDs || batch.Offset < 1 || batch.Offset+batch.Top != shoppers.Offset {
			t.Fatalf("batch %+v, sale %+v, shoppers %+v", batch, sale, shoppers)
		}
	})
}

func TestAnOffsetStaysInTheCatalogue(t *testing.T) {
	for yaml, want := range map[string]string{
		"traffic: {s: {rate: 1, keys: {offset: 99}}}":              "",
		"traffic: {s: {rate: 1, keys: {offset: 100}}}":             "offset: leads to ID 101, and data.products is 100",
		"traffic: {s: {rate: 1, keys: {offset: 90, uniform: 11}}}": "leads to ID 101",
		"traffic: {s: {rate: 1, keys: {offset: 1, ids: [1]}}}":     "offset goes with zipf or uniform",

		"traffic: {s: {rate: 1}}\ncache: {batch: {offset: 90, top: 11, expires: 1s}}": "cache.batch.offset: leads to ID 101",
	} {
		d, err := Parse("s.yaml", ".", []byte("duration: 8s\ndata: {products: 100}\n"+yaml))
		if err == nil {
			_, err = d.Resolve(Options{})
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
		}
	}
}

func TestAScaleKeepsApartWhatAnOffsetDid(t *testing.T) {
	for hot, want := range map[string]string{
		"{ids: [1]}":              "",
		"{ids: [1, 9]}":           "", // ID 9 was among the others already
		"{ids: [1, 2]}":           "traffic.rest.keys.offset: at scale 0.1 is 1, which shares IDs with traffic.hot.keys",
		"{offset: 1, uniform: 1}": "which shares IDs with traffic.rest.keys",
	} {
		yaml := "duration: 8s\ntraffic: {hot: {rate: 1k, keys: " + hot + "}, rest: {rate: 1k, keys: {offset: 2}}}"
		d, err := Parse("s.yaml", ".", []byte(yaml))
		if err == nil {
			_, err = d.Resolve(Options{Scale: 0.1})
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", hot, err, want)
		}
	}
}
