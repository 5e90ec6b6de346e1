// Package settings reads YAML into the structs that declare settings.
//
// Parse turns a file into a Tree, in which each value remembers its line. Set,
// Merge and With return edited copies of a Tree, for --set and for variants.
// Decode fills a struct from a Tree, and its errors name the line or the flag:
//
//	shop.yaml:12: database.connections: 0 is under the least allowed, 1
//
// # Declaring a setting
//
// A setting is one struct field. Its name, default, range, scaling and JSON
// Schema all come from the field's tags, so there is nothing to register:
//
//	Workers int `yaml:"workers" default:"8" min:"1" max:"10k" scale:"true" doc:"How many run at once."`
//
// These are all the tags:
//
//	yaml:"name"         The key in the file. A field with no name, or "-", is not a setting.
//	yaml:",inline"      On a struct: its settings are written among those of its parent.
//	yaml:",key"         On a string in a slice's element: the slice is written as a mapping,
//	                    whose order is kept, and this field gets the entry's key.
//	yaml:",rest"        On such a slice: it takes the keys that name no other setting of its struct.
//	yaml:",oneof=kind"  On a struct of pointers: the key "kind" names the one to set, and
//	                    that one's settings are written beside "kind".
//	doc:"A sentence."   The description in the schema, which editors show.
//	default:"250ms"     The value when the key is left out, written as a user would write it.
//	min:"1" max:"10k"   Inclusive limits, written the same way. On a list they apply to each
//	                    item. A setting that is left out is not held to them.
//	enum:"lru,lfu"      The allowed values. Users may write them in any letter case.
//	required:"true"     The key must be written.
//	scale:"true"        --scale multiplies it; see ApplyScale. Use it for whatever must keep
//	                    its ratio to the load: rates, counts of keys, sizes of pools.
//	path:"true"         It names a file, relative to the scenario's folder; see Files.
//
// A field's type decides how it is written:
//
//	string, bool       Any text; true or false (also yes, no, on, off).
//	int, int64         A count of 0 or more, such as 300k; see package units.
//	uint64, float64    A plain number of 0 or more.
//	time.Duration      With its unit, such as 250ms.
//	slice, map         A list (one item needs no brackets); a mapping by name.
//	struct             A mapping of its settings.
//	pointer            Nil when left out. A pointer to a struct is also a toggle, as each
//	                   mitigation is: true gives its defaults, and false gives nil.
//	TextUnmarshaler    A scalar goes to UnmarshalText. A struct with settings can thus have
//	                   a shorthand, as "trace: FILE" is for "trace: {file: FILE}".
//
// For rules that span several fields, give the type a method Check() error.
// Decode calls it once the value is filled, and adds the line to its error.
package settings
