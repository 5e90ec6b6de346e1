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

// Merge puts overlay on top of base. Mappings are merged key by key; any other
// value replaces the one in base, unless it is empty.
// Either may be nil, and neither is changed.
func Merge(base, overlay *Tree) *Tree {
	switch {
	case overlay == nil || overlay.kind == emptyNode && base != nil:
		return base
	case base == nil || base.kind != yaml.MappingNode || overlay.kind != yaml.MappingNode:
		return overlay
	}
	merged := base.clone()
	merged.where = overlay.where
	positions := make(map[string]int, len(base.keys))
	for i, key := range base.keys {
		positions[key] = i
	}
	for i, key := range overlay.keys {
		if at, ok := positions[key]; ok {
			merged.items[at] = Merge(base.items[at], overlay.items[i])
		} else {
			merged.add(key, overlay.items[i])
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
	child := c.At(path[0]).With(value, path[1:]...)
	if i := c.index(path[0]); i >= 0 {
		c.items[i] = child
	} else {
		c.add(path[0], child)
	}
	return c
}

// Only returns a copy of a mapping with just the keys that keep accepts.
func (t *Tree) Only(keep func(key string) bool) *Tree {
	if t == nil || t.kind != yaml.MappingNode {
		return t
	}
	c := &Tree{kind: yaml.MappingNode, where: t.where}
	for i, key := range t.keys {
		if keep(key) {
			c.add(key, t.items[i])
		}
	}
	return c
}

// Without returns a copy of a mapping that lacks these keys.
func (t *Tree) Without(keys ...string) *Tree {
	return t.Only(func(key string) bool { return !slices.Contains(keys, key) })
}

// Set applies PATH=VALUE, where the value is YAML and a list's items are
// numbered from 0. Errors about the value name the flag, never the value,
// which may be a secret.
func (t *Tree) Set(assignment string) (*Tree, error) {
	dotted, text, found := strings.Cut(assignment, "=")
	where := "--set " + safeKey(dotted)
	path := strings.Split(dotted, ".")
	if !found || slices.Contains(path, "") {
		return nil, errors.New(where + ": write PATH=VALUE, such as database.connections=20")
	}
	for i, step := range path {
		parent := t.At(path[:i]...)
		if parent != nil && parent.kind == yaml.SequenceNode && parent.index(step) < 0 {
			list := strings.Join(path[:i], ".")
			return nil, fmt.Errorf("%s: %s is a list; its items are 0 to %d", where, list, parent.Len()-1)
		}
	}
	value, err := Parse(where, []byte(text))
	if err != nil {
		return nil, err
	}
	value.setWhere(where)
	return t.With(value, path...), nil
}

func (t *Tree) setWhere(where string) {
	t.where = where
	for _, item := range t.items {
		item.setWhere(where)
	}
}

// Rewrite returns a copy with each scalar replaced by what change returns for it.
// The path, if given, is where t stands in its document.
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

// Concat joins two lists, of which the first may be nil. If either is not a list
// it returns that one, so that Decode reports the mistake.
func Concat(a, b *Tree) *Tree {
	switch {
	case a == nil || a.kind == emptyNode || b.kind != yaml.SequenceNode && b.kind != emptyNode:
		return b
	case a.kind != yaml.SequenceNode:
		return a
	}
	joined := a.clone()
	joined.items = append(joined.items, b.items...)
	return joined
}
