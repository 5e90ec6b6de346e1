package settings

import (
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestSchemaAgreesWithDecode(t *testing.T) {
	schema, err := Schema[config]().Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		"{name: x, workers: 1k, skew: 1.2, warm: false, header: true}": true,

		"timeout: 250ms":                    true,
		"timeout: soon":                     false,
		"policy: lfu":                       true,
		"policy: random":                    false,
		"warm: 3":                           false,
		"workers: [1]":                      false,
		"wrokers: 5":                        false,
		"ids: [1, 2]":                       true,
		"ids: 1":                            true,
		"ids: {a: 1}":                       false,
		"phases: {a: 1s}":                   true,
		"phases: {a: soon}":                 false,
		"pool:":                             true,
		"pool: true":                        false,
		"spare: true":                       true,
		"spare: {size: 1}":                  true,
		"keys: k.txt":                       true,
		"keys: {file: k.txt}":               true,
		"keys: {limit: 1}":                  false,
		"streams: {web: {rate: 1}}":         true,
		"streams: [{rate: 1}]":              false,
		"faults: [{kind: flush, at: 1s}]":   true,
		"faults: [{kind: resize, size: 1}]": true,
		"faults: [{kind: flush, size: 1}]":  false,
		"faults: [{at: 1s}]":                false,
	} {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, decodeErr := decode(text)
		schemaErr := schema.Validate(document)
		if (decodeErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: Decode says %v, the schema says %v; want valid=%v", text, decodeErr, schemaErr, valid)
		}
	}
}

func TestSchemaCarriesDocsDefaultsAndOrder(t *testing.T) {
	schema := Schema[config]()
	flush := schema.Properties["faults"].Items.AnyOf[0]
	for _, c := range []struct{ got, want string }{
		{schema.Properties["timeout"].Description, "Of each request."},
		{string(schema.Properties["timeout"].Default), `"1s"`},
		{string(schema.Properties["warm"].Default), "true"},
		{string(schema.Properties["seed"].Default), ""},
		{flush.Properties["kind"].Description, "Empties the cache."},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
	if got := schema.PropertyOrder[:3]; !slices.Equal(got, []string{"name", "timeout", "workers"}) {
		t.Errorf("the first properties are %v", got)
	}
}
