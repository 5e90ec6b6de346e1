package settings

import (
	"strings"
	"testing"
)

func TestErrorsQuoteNoSecret(t *testing.T) {
	type service struct {
		URL     string            `yaml:"url"`
		Headers map[string]string `yaml:"headers"`
		Env     map[string]string `yaml:"env"`
		Command []string          `yaml:"command"`
		Verbose bool              `yaml:"verbose"`
	}
	type document struct {
		Target service `yaml:"target"`
	}
	for _, c := range []struct{ yaml, set, want string }{
		{yaml: "target: {headers: {Authorization Bearer hunter2}}", want: "s.yaml:1: target.headers: has text with no value"},
		{yaml: "target: {headers: {Cookie: a,hunter2}}", want: "quote a value that holds a comma"},
		{yaml: "target: {env: {PASSWORD=hunter2: x}}", want: "write NAME: VALUE"},
		{yaml: "target: {env: [PASSWORD=hunter2]}", want: "takes a mapping"},
		{yaml: "target: {env: {PASSWORD: *hunter2}}", want: "starts with *"},
		{yaml: "target: {env: {A=hunter2, A=hunter2}}", want: "given twice"},
		{yaml: "target: {url: http://h/a,hunter2}", want: "has text with no value"},
		{yaml: "target: {token=hunter2: x}", want: `unknown key "token…"`},
		{yaml: "target: {command: [[hunter2]]}", want: "takes one value"},
		{yaml: "target: {verbose: 'redis://u:hunter2@h'}", want: "target.verbose"},
		{set: "target.headers.Authorization: Bearer hunter2", want: "write PATH=VALUE"},
		{set: "target.headers.Authorization: Basic hunter2==", want: "write NAME: VALUE"},
		{set: "target.url=[hunter2", want: "--set target.url"},
	} {
		tree, err := Parse("s.yaml", []byte(c.yaml))
		if err == nil && c.set != "" {
			tree, err = tree.Set(c.set)
		}
		if err == nil {
			_, err = Decode[document](tree, "")
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s%s: got %v, want %q", c.yaml, c.set, err, c.want)
		}
	}
}
