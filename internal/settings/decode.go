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
	err := decoder{dir}.value(t, reflect.ValueOf(&v).Elem(), field{}, path)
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

type decoder struct{ dir string }

// value fills v, which holds its defaults already.
func (d decoder) value(t *Tree, v reflect.Value, f field, path []string) error {
	err := d.fill(t, v, f, slices.Clip(path))
	if err == nil {
		err = check(v)
	}
	if placed := (*Error)(nil); err == nil || errors.As(err, &placed) {
		return err
	}
	return &Error{t.where, path, err}
}

func check(v reflect.Value) error {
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
	case kind == reflect.Struct && len(fields(v)) > 0:
		return d.structure(t, v, path)
	case kind == reflect.Slice:
		return d.slice(t, v, f, path)
	case kind == reflect.Map:
		return d.mapping(t, v, path)
	case kind == reflect.Struct && !shorthand:
		return d.structure(t, v, path)
	case t.kind == 0:
		return errors.New("has no value")
	case t.kind != yaml.ScalarNode:
		return errors.New("takes one value, not a list or mapping; quote it if it is text")
	}
	return d.scalar(t.text, v, f)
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
	// A shorthand fills fields that the decoder never visits.
	return walk(v, f, nil, func(v reflect.Value, f field, below []string) error {
		if f.is("path") && v.String() != "" && !filepath.IsAbs(v.String()) {
			v.SetString(filepath.Join(d.dir, v.String()))
		}
		if v.IsZero() && len(below) > 0 {
			return nil
		}
		return f.checkRange(v)
	})
}

// pointer reads an optional value. One to a struct is a toggle too.
func (d decoder) pointer(t *Tree, v reflect.Value, f field, path []string) error {
	fresh := reflect.New(v.Type().Elem())
	setDefaults(fresh.Elem())
	if fresh.Elem().Kind() == reflect.Struct {
		_, shorthand := unmarshaler(fresh.Elem())
		switch on, ok := toggle(t.text); {
		case shorthand && len(fields(fresh.Elem())) == 0:
		case t.kind == 0:
			return errors.New("has no value; write true, false or its settings")
		case ok && !on:
			v.SetZero()
			return nil
		case ok:
			t = &Tree{where: t.where}
		}
	}
	v.Set(fresh)
	return d.value(t, fresh.Elem(), f, path)
}

func (d decoder) structure(t *Tree, v reflect.Value, path []string) error {
	list := fields(v)
	if t.kind != 0 && t.kind != yaml.MappingNode {
		return fmt.Errorf("takes settings, written as a mapping of: %s", strings.Join(names(list), ", "))
	}
	list, chosen, err := choose(t, list, path)
	if err != nil {
		return err
	}
	valid := names(list)
	for i, key := range t.keys {
		at := slices.Index(valid, key)
		if at < 0 {
			return &Error{t.items[i].where, path, unknownKey(key, t.items[i], valid, path)}
		}
		if f := list[at]; !f.oneof {
			if err := d.value(t.items[i], f.value, f, append(path, key)); err != nil {
				return err
			}
		}
	}
	for _, f := range list {
		if f.is("required") && t.At(f.name) == nil {
			return fmt.Errorf("%s is required", f.name)
		}
	}
	if chosen.IsValid() {
		return check(chosen)
	}
	return nil
}

// choose sets the pointer that a oneof names, and adds its settings to list.
func choose(t *Tree, list []field, path []string) (_ []field, chosen reflect.Value, _ error) {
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
		return nil, chosen, &Error{name.where, path, units.Unknown(selector, name.text, names(options))}
	}
	options[i].value.Set(reflect.New(options[i].value.Type().Elem()))
	chosen = options[i].value.Elem()
	setDefaults(chosen)
	return append(list, fields(chosen)...), chosen, nil
}

func (d decoder) slice(t *Tree, v reflect.Value, f field, path []string) error {
	key := keyField(v.Type().Elem())
	switch {
	case key >= 0 && t.kind != yaml.MappingNode && t.kind != 0:
		return errors.New("takes a mapping by name")
	case key < 0 && t.kind == yaml.MappingNode:
		return errors.New("takes a list; start each item with a dash")
	case t.kind == yaml.ScalarNode: // one item needs no brackets
		t = &Tree{kind: yaml.SequenceNode, items: []*Tree{t}}
	}
	v.SetZero()
	v.Grow(len(t.items))
	v.SetLen(len(t.items))
	for i, item := range t.items {
		setDefaults(v.Index(i))
		if key >= 0 {
			v.Index(i).Field(key).SetString(t.keys[i])
		}
		if err := d.value(item, v.Index(i), f, append(path, t.step(i))); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) mapping(t *Tree, v reflect.Value, path []string) error {
	if t.kind != yaml.MappingNode && t.kind != 0 {
		return errors.New("takes a mapping of names to values")
	}
	v.Set(reflect.MakeMap(v.Type()))
	for i, key := range t.keys {
		if err := checkEntry(key, t.items[i], path); err != nil {
			return &Error{t.items[i].where, path, err}
		}
		item := reflect.New(v.Type().Elem()).Elem()
		setDefaults(item)
		if err := d.value(t.items[i], item, field{}, append(path, key)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
	}
	return nil
}
