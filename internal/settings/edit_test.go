package settings

import (
	"strings"
	"testing"
)

func TestSet(t *testing.T) {
	const text = "{a: 1, b: {c: 2}, d: [x, y], e: true}"
	tree := parse(t, text)
	for assignment, want := range map[string]string{
		"a=5":      "{a: 5, b: {c: 2}, d: [x, y], e: true}",
		"a=x=y":    "{a: x=y, b: {c: 2}, d: [x, y], e: true}",
		"b.z=3":    "{a: 1, b: {c: 2, z: 3}, d: [x, y], e: true}",
		"b={z: 3}": "{a: 1, b: {z: 3}, d: [x, y], e: true}",
		"d.1=z":    "{a: 1, b: {c: 2}, d: [x, z], e: true}",
		"e.size=9": "{a: 1, b: {c: 2}, d: [x, y], e: {size: 9}}",
		"f.g=[1]":  "{a: 1, b: {c: 2}, d: [x, y], e: true, f: {g: [1]}}",
	} {
		changed, err := tree.Set(assignment)
		if err != nil {
			t.Errorf("%s: %v", assignment, err)
		} else if changed.Line() != want {
			t.Errorf("%s gave %s, want %s", assignment, changed.Line(), want)
		}
	}
	if tree.Line() != text {
		t.Errorf("the original became %s", tree.Line())
	}
}

func TestSetErrorsNameTheFlag(t *testing.T) {
	for assignment, want := range map[string]string{
		"workers":         "--set workers: write PATH=VALUE",
		"pool..size=1":    "--set pool..size: write PATH=VALUE",
		"ids.2=1":         "--set ids.2: ids is a list; its items are 0 to 1",
		"ids.first=1":     "--set ids.first: ids is a list; its items are 0 to 1",
		"ids=[1":          "--set ids:1: not valid YAML",
		"workers=":        "--set workers: workers: has no value",
		"workers=1":       "--set workers: workers: 1 is under the least allowed, 2",
		"pool={size: x}":  `--set pool: pool.size: "x" is not a count`,
		"pool.sise=1":     `--set pool.sise: pool: unknown key "sise"; did you mean "size"?`,
		"spare.idle=1000": "--set spare.idle: spare: idle is over size",
	} {
		if _, err := decode("ids: [1, 2]", assignment); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", assignment, err, want)
		}
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ base, overlay, want string }{
		{"{a: 1, b: {c: 2, d: 3}}", "{b: {d: 4}, e: 5}", "{a: 1, b: {c: 2, d: 4}, e: 5}"},
		{"{a: [1, 2]}", "{a: [3]}", "{a: [3]}"},
		{"{a: {b: 1}}", "{a: false}", "{a: false}"},
		{"{a: true}", "{a: {b: 1}}", "{a: {b: 1}}"},
		{"{a: {b: 1}}", "{a: }", "{a: {b: 1}}"},
		{"{a: 1}", "", "{a: 1}"},
	} {
		base := parse(t, c.base)
		if got := Merge(base, parse(t, c.overlay)).Line(); got != c.want || base.Line() != c.base {
			t.Errorf("%s over %s gave %s, and left %s", c.overlay, c.base, got, base.Line())
		}
	}
	if tree := parse(t, "a: 1"); Merge(nil, tree) != tree || Merge(tree, nil) != tree {
		t.Error("merging with nil does not give the other tree")
	}
}

func TestConcat(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"[1]", "[2, 3]", "[1, 2, 3]"},
		{"", "[2]", "[2]"},
		{"[1]", "", "[1]"},
		{"[1]", "no list", "no list"},
		{"no list", "[2]", "no list"},
	} {
		if got := Concat(parse(t, c.first), parse(t, c.second)).Line(); got != c.want {
			t.Errorf("%q and %q gave %s, want %s", c.first, c.second, got, c.want)
		}
	}
}

func TestOnlyAndRewriteReturnCopies(t *testing.T) {
	const text = "{a: 1, b: [2, {c: 3}]}"
	tree := parse(t, text)
	if got := tree.Only(func(key string) bool { return key == "a" }).Line(); got != "{a: 1}" {
		t.Errorf("Only gave %s", got)
	}
	withPath := func(path []string, text string) string { return strings.Join(path, ".") + "=" + text }
	if got := tree.Rewrite(withPath, "top").Line(); got != "{a: top.a=1, b: [top.b.0=2, {c: top.b.1.c=3}]}" {
		t.Errorf("Rewrite gave %s", got)
	}
	if tree.Line() != text {
		t.Errorf("the original became %s", tree.Line())
	}
}
