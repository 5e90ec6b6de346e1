package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// emptyNode is the kind of a value that is null or left blank, as in "key:".
const emptyNode yaml.Kind = 0

// A Tree is a YAML value that remembers where it was written. It never changes
// once built: edits return copies, which share the parts that they leave alone.
type Tree struct {
	kind  yaml.Kind // scalar, mapping, sequence or emptyNode
	where string    // file and line, or the flag that set it
	text  string    // of a scalar
	keys  []string  // of a mapping, in the order written
	items []*Tree   // of a list, or of a mapping in the order of keys
}

// A positionError is a mistake at a place in a document.
type positionError struct {
	where string
	path  []string
	err   error
}

func (e *positionError) Error() string {
	if len(e.path) == 0 {
		return fmt.Sprintf("%s: %v", e.where, e.err)
	}
	return fmt.Sprintf("%s: %s: %v", e.where, strings.Join(e.path, "."), e.err)
}

func (e *positionError) Unwrap() error { return e.err }

// Keys lists a mapping's keys.
func (t *Tree) Keys() []string {
	if t == nil {
		return nil
	}
	return t.keys
}

// Text gives a scalar as it was written. It is empty for any other value, and for nil.
func (t *Tree) Text() string {
	if t == nil {
		return ""
	}
	return t.text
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

// ErrorAt adds a path and its line to err. If the setting was left out, the
// line is that of its nearest parent that was written.
func (t *Tree) ErrorAt(err error, path ...string) error {
	n := len(path)
	for t.At(path[:n]...) == nil {
		n--
	}
	return &positionError{t.At(path[:n]...).where, path, err}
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

// step is the inverse of index: it gives the key or the position of an item.
func (t *Tree) step(i int) string {
	if t.kind == yaml.MappingNode {
		return t.keys[i]
	}
	return strconv.Itoa(i)
}

// add appends an entry to a mapping that is still being built.
func (t *Tree) add(key string, value *Tree) {
	t.keys = append(t.keys, key)
	t.items = append(t.items, value)
}
