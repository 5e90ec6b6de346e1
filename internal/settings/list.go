package settings

import "go.yaml.in/yaml/v3"

// List returns a list of scalars. Errors about it name where.
func List(where string, texts ...string) *Tree {
	list := &Tree{kind: yaml.SequenceNode, where: where}
	for _, text := range texts {
		list.items = append(list.items, Text(where, text))
	}
	return list
}
