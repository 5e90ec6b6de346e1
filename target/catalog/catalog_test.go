package catalog

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

func TestCatalogMatchesOnlyTheExactPage(t *testing.T) {
	c := New(Data{Products: 10, ValueSize: 512})
	p := c.Product(7, 3)
	parsed, ok := ParseProduct(p.Body)
	if !ok || !reflect.DeepEqual(parsed, p) || !c.Matches(p) || len(p.Body) != 512 || !json.Valid(p.Body) {
		t.Fatalf("%s was read as %+v", p.Body, parsed)
	}
	for at := range p.Body {
		changed := bytes.Clone(p.Body)
		changed[at]++
		if c.Matches(Product{ID: 7, Version: 3, Body: changed}) {
			t.Errorf("a change at byte %d went unnoticed", at)
		}
		if _, ok := ParseProduct(p.Body[:at]); ok {
			t.Errorf("a page cut at byte %d was read", at)
		}
	}
	if c.Matches(Product{ID: 8, Version: 3, Body: p.Body}) || c.Matches(Product{ID: 7, Version: 2, Body: p.Body}) {
		t.Error("a page matches another product or version")
	}
	standIn, ok := ParseProduct(Placeholder(-7).Body)
	if !ok || !standIn.Placeholder || standIn.ID != -7 || c.Matches(standIn) {
		t.Errorf("a placeholder was read as %+v", standIn)
	}
	if bytes.Contains(c.text, []byte("placeholder")) {
		t.Error("a real page could be taken for a placeholder")
	}
	if n := testing.AllocsPerRun(10, func() { p, _ = ParseProduct(p.Body); c.Matches(p) }); n > 0 {
		t.Errorf("checking an answer allocates %v times", n)
	}
}

func BenchmarkMatches(b *testing.B) {
	c := New(Data{Products: 100, ValueSize: 512})
	p := c.Product(12345, 1)
	for b.Loop() {
		if !c.Matches(p) {
			b.Fatal("a product does not match itself")
		}
	}
}
