package scenarios

import (
	"errors"
	"slices"
	"strings"

	"github.com/cachedrill/cachedrill/internal/settings"
)

// Override returns a copy that has value at a path, as if the file had said so. Unlike With, it also replaces
// any variant's own value, which would hide the new one.
func (d Document) Override(value *settings.Tree, path ...string) Document {
	d.tree, d.original = overridden(d.tree, value, path), overridden(d.original, value, path)
	return d
}

// overridden puts value at a path of the top level, and of each variant that has its own there.
func overridden(tree, value *settings.Tree, path []string) *settings.Tree {
	tree = tree.With(value, path...)
	for _, name := range tree.At("variants").Keys() {
		own := slices.Concat([]string{"variants", name}, path)
		if tree.At(own...) != nil {
			tree = tree.With(value, own...)
		}
	}
	return tree
}

// WithHeaders returns a copy whose target also sends these headers, each written as "Name: value".
func (d Document) WithHeaders(headers []string) (Document, error) {
	for _, header := range headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return d, errors.New("--header: write 'Name: value'")
		}
		d = d.Override(settings.Text("--header", strings.TrimSpace(value)), "target", "headers", strings.TrimSpace(name))
	}
	return d, nil
}
