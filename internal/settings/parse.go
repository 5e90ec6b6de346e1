package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on a document with its aliases expanded. A few lines of aliases can
// otherwise stand for billions of values.
const (
	maxNodes = 200_000
	maxDepth = 32
)

// Parse reads one YAML document. The name is for errors.
func Parse(name string, data []byte) (*Tree, error) {
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return &Tree{where: name + ":1"}, nil
	}
	if err != nil {
		return nil, syntaxError(err, name, data)
	}
	err = decoder.Decode(&second)
	secondIsEmpty := err == nil && second.Content[0].Tag == "!!null" // as after a closing ---
	if !errors.Is(err, io.EOF) && !secondIsEmpty {
		return nil, fmt.Errorf("%s: more than one YAML document; keep one to a file", name)
	}
	p := parser{name: name}
	return p.tree(first.Content[0], 0)
}

// A parser turns the library's nodes into a Tree, expanding aliases and merge keys.
type parser struct {
	name  string
	nodes int // converted so far
}

func (p *parser) where(n *yaml.Node) string { return p.name + ":" + strconv.Itoa(n.Line) }

func (p *parser) tree(n *yaml.Node, depth int) (*Tree, error) {
	p.nodes++
	if p.nodes > maxNodes || depth > maxDepth {
		return nil, fmt.Errorf("%s: with its aliases expanded this has over %d values or %d levels",
			p.where(n), maxNodes, maxDepth)
	}
	t := &Tree{kind: n.Kind, where: p.where(n), text: n.Value}
	switch {
	case n.Kind == yaml.AliasNode:
		return p.tree(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		return p.mapping(t, n.Content, depth)
	case n.Tag == "!!null":
		t.kind = emptyNode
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

// mapping fills t from alternating keys and values. The mapping's own keys win
// over those that a merge key (<<) brings in.
func (p *parser) mapping(t *Tree, pairs []*yaml.Node, depth int) (*Tree, error) {
	var merged []*Tree
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0]
		value, err := p.tree(pair[1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("%s: a key must be plain text", p.where(key))
		case key.Tag == "!!merge" && value.kind == yaml.SequenceNode:
			merged = value.items
		case key.Tag == "!!merge":
			merged = []*Tree{value}
		case seen[key.Value]:
			return nil, fmt.Errorf("%s: %q is given twice", p.where(key), safeKey(key.Value))
		default:
			value.where = p.where(key) // a block starts on the line below its key
			seen[key.Value] = true
			t.add(key.Value, value)
		}
	}
	for _, source := range merged {
		for i, key := range source.keys {
			if !seen[key] {
				seen[key] = true
				t.add(key, source.items[i])
			}
		}
	}
	return t, nil
}

var (
	libraryPrefix = regexp.MustCompile(`^yaml:(?: line (\d+):)? `)
	// unknownAlias is the library's message that quotes a value, which may be a password.
	unknownAlias = regexp.MustCompile(`unknown anchor '.*' referenced`)
)

// commonTypos are left by typing or pasting. The library's messages do not name them.
var commonTypos = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab, where YAML needs spaces"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{
		regexp.MustCompile(`(?m)^[ -]*\w*:?[\x{a0}\x{3000}：]`),
		"has a no-break or full-width character in place of a plain space or colon",
	},
}

// syntaxError rewords the library's error as FILE:LINE: MESSAGE, and adds any likely cause.
func syntaxError(err error, name string, data []byte) error {
	const aliasAdvice = "a value starts with *, but names no anchor; quote it if it is text"
	message := unknownAlias.ReplaceAllString(err.Error(), aliasAdvice)
	message = libraryPrefix.ReplaceAllString(message, ":$1: not valid YAML: ")
	message = name + strings.Replace(message, "::", ":", 1) // some errors have no line
	for _, typo := range commonTypos {
		if at := typo.pattern.FindIndex(data); at != nil {
			line := bytes.Count(data[:at[0]], []byte("\n")) + 1
			message += fmt.Sprintf("; line %d %s", line, typo.cause)
		}
	}
	return errors.New(message)
}
