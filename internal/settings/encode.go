package settings

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFlowWidth is the most characters that are written on one line in braces or brackets.
const maxFlowWidth = 90

// blockStyle puts each item on a line of its own.
const blockStyle yaml.Style = 0

// YAML writes the tree, with short innermost values on one line.
func (t *Tree) YAML() string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	node := t.node()
	node.Style = blockStyle
	_ = encoder.Encode(node) // plain nodes into memory cannot fail
	return out.String()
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

func (t *Tree) node() *yaml.Node {
	if t.kind == emptyNode || t.kind == yaml.ScalarNode {
		return scalarNode(t.text, t.kind == emptyNode)
	}
	n := &yaml.Node{Kind: t.kind, Style: yaml.FlowStyle}
	width := 0
	for i, item := range t.items {
		if t.kind == yaml.MappingNode {
			n.Content = append(n.Content, scalarNode(t.keys[i], false))
		}
		n.Content = append(n.Content, item.node())
		width += len(t.step(i)) + len(": ") + len(item.text) + len(", ")
		if width > maxFlowWidth || len(item.items) > 0 {
			n.Style = blockStyle
		}
	}
	return n
}

// scalarNode quotes text that would otherwise read back as null or as a merge key.
func scalarNode(text string, null bool) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if !null && (n.ShortTag() == "!!null" || text == "<<") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
