package settings

import (
	"errors"
	"maps"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) *Tree {
	t.Helper()
	tree, err := Parse("s.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestParseRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: c: d":   "s.yaml:2: not valid YAML: mapping values are not allowed",
		"a: 1\n\tb: 2":    "; line 2 is indented with a tab",
		"```\na: 1":       "; line 1 is a Markdown fence",
		"a: 1\nb：2\nc: 3": "; line 2 has a no-break or full-width character",
		"a: *b":           "s.yaml: not valid YAML: a value starts with *",
		"a: 1\n---\nb: 2": "s.yaml: more than one YAML document",
		"a: 1\n---\n[":    "s.yaml: more than one YAML document",
		"a: &a [*a]":      "s.yaml:1: with its aliases expanded this has over",
		"[" + strings.Repeat("0,", maxNodes) + "]": "has over 200000 values",
	} {
		if _, err := Parse("s.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %s", text, err, want)
		}
	}
}

func TestErrorAtUsesTheDeepestLineWritten(t *testing.T) {
	tree := parse(t, "a: 1\nb:\n  c:\n  - x\n  - y\n")
	for path, want := range map[string]string{
		"b.c.1":     "s.yaml:5: b.c.1: wrong",
		"b.c.2":     "s.yaml:3: b.c.2: wrong",
		"b.default": "s.yaml:2: b.default: wrong",
		"z.z":       "s.yaml:1: z.z: wrong",
	} {
		if err := tree.ErrorAt(errors.New("wrong"), strings.Split(path, ".")...); err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFlatten(t *testing.T) {
	want := map[string]string{"a": "1", "b.c.0": "x", "b.c.1.d": "y", "e": ""}
	if got := parse(t, "{a: 1, b: {c: [x, {d: y}]}, e: {}}").Flatten(); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestYAMLReadsBackTheSame(t *testing.T) {
	long := strings.Repeat("x", 90)
	for text, want := range map[string]string{
		"{z: 1, a: {b: 2, c: 3}}":    "z: 1\na: {b: 2, c: 3}\n",
		"{a: {b: [1, 2]}}":           "a:\n  b: [1, 2]\n",
		"{a: [" + long + "]}":        "a:\n  - " + long + "\n",
		`{a: "null", b: "", "<<": }`: "a: \"null\"\nb: \"\"\n\"<<\":\n",
		"{a: &x {b: 1}, c: *x}":      "a: {b: 1}\nc: {b: 1}\n",
	} {
		got := parse(t, text).YAML()
		if again := parse(t, got).YAML(); got != want || again != want {
			t.Errorf("%s gave %q and then %q, want %q", text, got, again, want)
		}
	}
}
