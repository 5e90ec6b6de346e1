package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cachedrill/cachedrill/units"
)

// Decode fills a T from a tree. Files that it names are relative to dir, and
// errors give their place below path.
func Decode[T any](t *Tree, dir string, path ...string) (T, error) {
	v := Default[T]()
	if t == nil {
		t = &Tree{}
	}
	err := decoder{dir}.decode(t, reflect.ValueOf(&v).Elem(), field{}, path)
	return v, err
}

// Must decodes YAML that is known to be right, such as a test's.
func Must[T any](text string) T {
	t, err := Parse("yaml", []byte(text))
	if err != nil {
		panic(err)
	}
	v, err := Decode[T](t, "")
	if err != nil {
		panic(err)
	}
	return v
}

// A decoder has one method for each kind of Go value. Each fills v from t, where
// f is the field that declares v and path is its place in the document.
type decoder struct {
	dir string // what the settings tagged path are relative to
}

// decode fills v, which holds its defaults already, and checks it. An error is
// given the line of the innermost value that caused it.
func (d decoder) decode(t *Tree, v reflect.Value, f field, path []string) error {
	err := d.fill(t, v, f, slices.Clip(path))
	if err == nil {
		err = callCheck(v)
	}
	if _, hasLine := errors.AsType[*positionError](err); err == nil || hasLine {
		return err
	}
	return &positionError{t.where, path, err}
}

func callCheck(v reflect.Value) error {
	if c, ok := reflect.TypeAssert[interface{ Check() error }](v.Addr()); ok {
		return c.Check()
	}
	return nil
}

func (d decoder) fill(t *Tree, v reflect.Value, f field, path []string) error {
	_, shorthand := unmarshaler(v)
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return d.pointer(t, v, f, path)
	case shorthand && t.kind == yaml.ScalarNode:
		return d.scalar(t.text, v, f)
	case hasSettings(v):
		if shorthand && t.Len() > 0 { // a mapping replaces a default that was written as a shorthand
			v.SetZero()
			setDefaults(v)
		}
		return d.structure(t, v, path)
	case kind == reflect.Slice:
		return d.slice(t, v, f, path)
	case kind == reflect.Map:
		return d.mapping(t, v, path)
	case t.kind == emptyNode:
		return errors.New("has no value")
	case t.kind != yaml.ScalarNode:
		return errors.New("takes one value, not a list or mapping; quote it if it is text")
	}
	return d.scalar(t.text, v, f)
}

// hasSettings reports whether v is a struct that is written as a mapping. One that
// has UnmarshalText and declares no settings is written only as a scalar.
func hasSettings(v reflect.Value) bool {
	_, fromText := unmarshaler(v)
	return v.Kind() == reflect.Struct && (!fromText || len(fields(v)) > 0)
}

func (d decoder) scalar(text string, v reflect.Value, f field) error {
	if enum, ok := f.tag.Lookup("enum"); ok {
		valid := strings.Split(enum, ",")
		i := slices.IndexFunc(valid, func(s string) bool { return strings.EqualFold(s, text) })
		if i < 0 {
			return withoutSecret(units.Unknown("value", text, valid), text)
		}
		text = valid[i]
	}
	if err := parseScalar(text, v); err != nil {
		return withoutSecret(err, text)
	}
	// v may be a struct that was written as a shorthand, so go over all that was filled.
	for _, l := range leaves(v, f, nil) {
		if l.namesFile() && !filepath.IsAbs(l.value.String()) {
			l.value.SetString(filepath.Join(d.dir, l.value.String()))
		}
		if l.value.IsZero() && len(l.path) > 0 {
			continue // the shorthand left this field out
		}
		if err := l.checkRange(); err != nil {
			return err
		}
	}
	return nil
}

// pointer reads an optional value. A pointer to a struct may also be written as
// true, for the struct's defaults, or as false, for nil.
func (d decoder) pointer(t *Tree, v reflect.Value, f field, path []string) error {
	value := allocate(v)
	if hasSettings(value) {
		on, isToggle := parseBool(t.text)
		switch {
		case t.kind == emptyNode:
			return errors.New("has no value; write true, false or its settings")
		case isToggle && !on:
			v.SetZero()
			return nil
		case isToggle:
			t = &Tree{where: t.where}
		}
	}
	return d.decode(t, value, f, path)
}

// allocate points a pointer at a new value that holds its defaults, and returns that value.
func allocate(pointer reflect.Value) reflect.Value {
	pointer.Set(reflect.New(pointer.Type().Elem()))
	setDefaults(pointer.Elem())
	return pointer.Elem()
}

func (d decoder) structure(t *Tree, v reflect.Value, path []string) error {
	list := fields(v)
	if t.kind != emptyNode && t.kind != yaml.MappingNode {
		return fmt.Errorf("takes settings, written as a mapping of: %s", strings.Join(names(list), ", "))
	}
	list, chosen, err := chooseOneof(t, list, path)
	if err != nil {
		return err
	}
	valid := names(list)
	rest, takesRest := restField(v)
	others := &Tree{kind: yaml.MappingNode, where: t.where}
	for i, key := range t.keys {
		at := slices.Index(valid, key)
		if at < 0 && takesRest {
			if err := checkOtherKey(key, t.items[i], path); err != nil {
				return &positionError{t.items[i].where, path, err}
			}
			others.keys, others.items = append(others.keys, key), append(others.items, t.items[i])
			continue
		}
		if at < 0 {
			return &positionError{t.items[i].where, path, unknownKeyError(key, t.items[i], valid, path)}
		}
		if f := list[at]; !f.oneof {
			if err := d.decode(t.items[i], f.value, f, append(path, key)); err != nil {
				return err
			}
		}
	}
	if others.Len() > 0 {
		if err := d.slice(others, rest.value, rest, path); err != nil {
			return err
		}
	}
	for _, f := range list {
		if f.is("required") && t.At(f.name) == nil {
			return fmt.Errorf("%s is required", f.name)
		}
	}
	if chosen.IsValid() {
		return callCheck(chosen)
	}
	return nil
}

// chooseOneof handles a field tagged oneof, if list has one. It allocates the
// option that t names, and returns it, and list with that option's settings added.
func chooseOneof(t *Tree, list []field, path []string) (_ []field, chosen reflect.Value, _ error) {
	at := slices.IndexFunc(list, func(f field) bool { return f.oneof })
	if at < 0 {
		return list, chosen, nil
	}
	selector, options := list[at].name, fields(list[at].value)
	name := t.At(selector)
	if name == nil {
		return nil, chosen, fmt.Errorf("%s is required: one of %s", selector, strings.Join(names(options), ", "))
	}
	i := slices.Index(names(options), strings.ToLower(name.text))
	if i < 0 {
		return nil, chosen, &positionError{name.where, path, units.Unknown(selector, name.text, names(options))}
	}
	chosen = allocate(options[i].value)
	return append(list, fields(chosen)...), chosen, nil
}

func (d decoder) slice(t *Tree, v reflect.Value, f field, path []string) error {
	key := keyFieldIndex(v.Type().Elem())
	byName := key >= 0
	switch {
	case byName && t.kind != yaml.MappingNode && t.kind != emptyNode:
		return errors.New("takes a mapping by name")
	case !byName && t.kind == yaml.MappingNode:
		return errors.New("takes a list; start each item with a dash")
	case t.kind == yaml.ScalarNode: // one item needs no brackets
		t = &Tree{kind: yaml.SequenceNode, items: []*Tree{t}}
	}
	v.SetZero()
	v.Grow(len(t.items))
	v.SetLen(len(t.items))
	for i, item := range t.items {
		setDefaults(v.Index(i))
		if byName {
			v.Index(i).Field(key).SetString(t.keys[i])
		}
		if err := d.decode(item, v.Index(i), f, append(path, t.step(i))); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) mapping(t *Tree, v reflect.Value, path []string) error {
	if t.kind != yaml.MappingNode && t.kind != emptyNode {
		return errors.New("takes a mapping of names to values")
	}
	v.Set(reflect.MakeMap(v.Type()))
	for i, key := range t.keys {
		if err := checkEntry(key, t.items[i], path); err != nil {
			return &positionError{t.items[i].where, path, err}
		}
		item := reflect.New(v.Type().Elem()).Elem()
		setDefaults(item)
		if err := d.decode(t.items[i], item, field{}, append(path, key)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
	}
	return nil
}
