package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Text returns a scalar. Errors about it name where.
func Text(where, text string) *Tree { return &Tree{kind: yaml.ScalarNode, where: where, text: text} }

func (t *Tree) clone() *Tree {
	c := *t
	c.keys, c.items = slices.Clone(t.keys), slices.Clone(t.items)
	return &c
}

func (t *Tree) put(key string, value *Tree) {
	if i := t.index(key); i >= 0 {
		t.items[i] = value
		return
	}
	t.keys, t.items = append(t.keys, key), append(t.items, value)
}

// Merge lays over on top of base: mappings key by key, anything else whole.
// Either may be nil, and neither is changed.
func Merge(base, over *Tree) *Tree {
	switch {
	case over == nil || over.kind == 0 && base != nil:
		return base
	case base == nil || base.kind != yaml.MappingNode || over.kind != yaml.MappingNode:
		return over
	}
	merged := base.clone()
	merged.where = over.where
	places := make(map[string]int, len(base.keys))
	for i, key := range base.keys {
		places[key] = i
	}
	for i, key := range over.keys {
		if at, ok := places[key]; ok {
			merged.items[at] = Merge(base.items[at], over.items[i])
		} else {
			merged.keys, merged.items = append(merged.keys, key), append(merged.items, over.items[i])
		}
	}
	return merged
}

// With returns a copy that has value at the path.
func (t *Tree) With(value *Tree, path ...string) *Tree {
	if len(path) == 0 {
		return value
	}
	// A toggle written as `true` grows into a mapping of its settings.
	c := &Tree{kind: yaml.MappingNode, where: value.where}
	if t != nil && (t.kind == yaml.MappingNode || t.index(path[0]) >= 0) {
		c = t.clone()
	}
	c.put(path[0], c.At(path[0]).With(value, path[1:]...))
	return c
}

// Only returns a mapping of those of its keys that keep accepts.
func (t *Tree) Only(keep func(key string) bool) *Tree {
	if t == nil || t.kind != yaml.MappingNode {
		return t
	}
	c := &Tree{kind: yaml.MappingNode, where: t.where}
	for i, key := range t.keys {
		if keep(key) {
			c.keys, c.items = append(c.keys, key), append(c.items, t.items[i])
		}
	}
	return c
}

// Set applies PATH=VALUE, where the value is YAML and a list's items are
// numbered from 0. Errors about the value name the flag, never the value,
// which may be a secret.
func (t *Tree) Set(assignment string) (*Tree, error) {
	dotted, text, found := strings.Cut(assignment, "=")
	where := "--set " + shownKey(dotted)
	path := strings.Split(dotted, ".")
	if !found || slices.Contains(path, "") {
		return nil, errors.New(where + ": write PATH=VALUE, such as database.connections=20")
	}
	for i, step := range path {
		if list := t.At(path[:i]...); list != nil && list.kind == yaml.SequenceNode && list.index(step) < 0 {
			return nil, fmt.Errorf("%s: %s is a list; its items are 0 to %d", where, strings.Join(path[:i], "."), len(list.items)-1)
		}
	}
	value, err := Parse(where, []byte(text))
	if err != nil {
		return nil, err
	}
	value.place(where)
	return t.With(value, path...), nil
}

func (t *Tree) place(where string) {
	t.where = where
	for _, item := range t.items {
		item.place(where)
	}
}

// Rewrite returns a copy with each scalar replaced by what change makes of it.
func (t *Tree) Rewrite(change func(path []string, text string) string, path ...string) *Tree {
	c := t.clone()
	if t.kind == yaml.ScalarNode {
		c.text = change(path, t.text)
	}
	for i, item := range t.items {
		c.items[i] = item.Rewrite(change, append(slices.Clip(path), t.step(i))...)
	}
	return c
}

// Concat joins two lists. If either is not a list it returns that one, for
// Decode to judge; a missing first one is left out.
func Concat(a, b *Tree) *Tree {
	switch {
	case a == nil || a.kind == 0 || b.kind != yaml.SequenceNode && b.kind != 0:
		return b
	case a.kind != yaml.SequenceNode:
		return a
	}
	joined := a.clone()
	joined.items = append(joined.items, b.items...)
	return joined
}
