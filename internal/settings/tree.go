// Package settings turns YAML into the structs that declare settings, and
// back. A setting is declared once, by its field's tags; its default, range,
// scaling and JSON Schema follow from them:
//
//	yaml      its name, or ",inline", ",key" (names an entry of a mapping that
//	          is kept in order as a slice) or ",oneof=kind" (a struct of
//	          pointers, of which the key "kind" picks one)
//	doc       one sentence for the schema
//	default, min, max, enum, required
//	scale     --scale multiplies it
//	path      it is a file, relative to the scenario
//
// A struct's Check method, if it has one, is called once it is filled.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a document, aliases expanded.
const (
	maxNodes = 200_000
	maxDepth = 32
)

// A Tree is a YAML value that remembers where it was written.
type Tree struct {
	kind  yaml.Kind // 0 for an empty value
	where string    // file and line, or the flag that set it
	text  string
	keys  []string // of a mapping, in order
	items []*Tree  // of a mapping or a list
}

// An Error is a mistake at a place in a document.
type Error struct {
	Where string
	Path  []string
	Err   error
}

func (e *Error) Error() string {
	if len(e.Path) == 0 {
		return fmt.Sprintf("%s: %v", e.Where, e.Err)
	}
	return fmt.Sprintf("%s: %s: %v", e.Where, strings.Join(e.Path, "."), e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Parse reads one YAML document. The name is for errors.
func Parse(name string, data []byte) (*Tree, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return &Tree{where: name + ":1"}, nil
	}
	if err != nil {
		return nil, explain(err, name, data)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, fmt.Errorf("%s: more than one YAML document; keep one to a file", name)
	}
	p := parser{name: name}
	return p.tree(document.Content[0], 0)
}

type parser struct {
	name  string
	nodes int
}

func (p *parser) where(n *yaml.Node) string { return p.name + ":" + strconv.Itoa(n.Line) }

func (p *parser) tree(n *yaml.Node, depth int) (*Tree, error) {
	if p.nodes++; p.nodes > maxNodes || depth > maxDepth {
		return nil, fmt.Errorf("%s: with its aliases expanded this has over %d values or %d levels", p.where(n), maxNodes, maxDepth)
	}
	t := &Tree{kind: n.Kind, where: p.where(n), text: n.Value}
	switch {
	case n.Kind == yaml.AliasNode:
		return p.tree(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		return p.mapping(t, n.Content, depth)
	case n.Tag == "!!null":
		t.kind = 0
	}
	for _, child := range n.Content {
		item, err := p.tree(child, depth+1)
		if err != nil {
			return nil, err
		}
		t.items = append(t.items, item)
	}
	return t, nil
}

func (p *parser) mapping(t *Tree, pairs []*yaml.Node, depth int) (*Tree, error) {
	var bases []*Tree
	seen := map[string]bool{}
	add := func(key string, value *Tree) {
		seen[key], t.keys, t.items = true, append(t.keys, key), append(t.items, value)
	}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0]
		value, err := p.tree(pair[1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("%s: a key must be plain text", p.where(key))
		case key.Tag == "!!merge" && value.kind == yaml.SequenceNode:
			bases = value.items
		case key.Tag == "!!merge":
			bases = []*Tree{value}
		case seen[key.Value]:
			return nil, fmt.Errorf("%s: %q is given twice", p.where(key), shownKey(key.Value))
		default:
			value.where = p.where(key)
			add(key.Value, value)
		}
	}
	for _, base := range bases {
		for i, key := range base.keys {
			if !seen[key] {
				add(key, base.items[i])
			}
		}
	}
	return t, nil
}

// Keys lists a mapping's keys.
func (t *Tree) Keys() []string {
	if t == nil {
		return nil
	}
	return t.keys
}

// Len counts the items of a mapping or a list.
func (t *Tree) Len() int {
	if t == nil {
		return 0
	}
	return len(t.items)
}

// index finds a key of a mapping or a position of a list, or gives -1.
func (t *Tree) index(step string) int {
	if t.kind != yaml.SequenceNode {
		return slices.Index(t.keys, step)
	}
	if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(t.items) {
		return i
	}
	return -1
}

// At returns the value at a path, or nil.
func (t *Tree) At(path ...string) *Tree {
	for _, step := range path {
		if t == nil || t.index(step) < 0 {
			return nil
		}
		t = t.items[t.index(step)]
	}
	return t
}

// ErrorAt places err at a path, or at as much of it as was written.
func (t *Tree) ErrorAt(err error, path ...string) error {
	n := len(path)
	for t.At(path[:n]...) == nil {
		n--
	}
	return &Error{t.At(path[:n]...).where, path, err}
}

// Flatten gives every scalar by its dotted path.
func (t *Tree) Flatten() map[string]string {
	flat := map[string]string{}
	var walk func(t *Tree, path string)
	walk = func(t *Tree, path string) {
		if len(t.items) == 0 {
			flat[strings.TrimPrefix(path, ".")] = t.text
		}
		for i, item := range t.items {
			walk(item, path+"."+t.step(i))
		}
	}
	walk(t, "")
	return flat
}

func (t *Tree) step(i int) string {
	if t.kind == yaml.MappingNode {
		return t.keys[i]
	}
	return strconv.Itoa(i)
}

// YAML writes the tree, with short innermost values on one line.
func (t *Tree) YAML() string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	node := t.node()
	node.Style = 0
	_ = encoder.Encode(node) // plain nodes into memory cannot fail
	return out.String()
}

func (t *Tree) node() *yaml.Node {
	if t.kind == 0 || t.kind == yaml.ScalarNode {
		return scalarNode(t.text, t.kind == 0)
	}
	n := &yaml.Node{Kind: t.kind, Style: yaml.FlowStyle}
	width := 0
	for i, item := range t.items {
		if t.kind == yaml.MappingNode {
			n.Content = append(n.Content, scalarNode(t.keys[i], false))
		}
		n.Content = append(n.Content, item.node())
		if width += len(t.step(i)) + len(item.text) + 4; width > 90 || len(item.items) > 0 {
			n.Style = 0
		}
	}
	return n
}

func scalarNode(text string, null bool) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if !null && (n.ShortTag() == "!!null" || text == "<<") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// Line writes the tree on one line.
func (t *Tree) Line() string {
	node := t.node()
	if len(t.items) > 0 {
		node.Style = yaml.FlowStyle
	}
	line, _ := yaml.Marshal(node) // plain nodes cannot fail
	return strings.TrimSpace(string(line))
}
