package settings

import (
	"fmt"
	"reflect"
	"strings"
)

// A field is one declared setting of a struct.
type field struct {
	name  string
	tag   reflect.StructTag
	value reflect.Value
	oneof bool // value is a struct of pointers, and name is the key that picks one
}

// is reports whether a boolean tag, such as required, is set.
func (f field) is(tag string) bool { return f.tag.Get(tag) == "true" }

// fields lists a struct's settings, inlined ones included.
func fields(v reflect.Value) (list []field) {
	for declared, value := range v.Fields() {
		name, option, _ := strings.Cut(declared.Tag.Get("yaml"), ",")
		selector, oneof := strings.CutPrefix(option, "oneof=")
		switch {
		case option == "inline":
			list = append(list, fields(value)...)
		case oneof:
			list = append(list, field{selector, declared.Tag, value, true})
		case name != "" && name != "-":
			list = append(list, field{name, declared.Tag, value, false})
		}
	}
	return list
}

// restField finds the field of a struct that is tagged ",rest".
func restField(v reflect.Value) (_ field, found bool) {
	for declared, value := range v.Fields() {
		if declared.Tag.Get("yaml") == ",rest" {
			return field{tag: declared.Tag, value: value}, true
		}
	}
	return field{}, false
}

func names(list []field) []string {
	all := make([]string, len(list))
	for i, f := range list {
		all[i] = f.name
	}
	return all
}

// keyFieldIndex finds the field of a struct that is tagged ",key", or gives -1.
func keyFieldIndex(t reflect.Type) int {
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if t.Field(i).Tag.Get("yaml") == ",key" {
			return i
		}
	}
	return -1
}

// Default returns a T that holds its declared defaults.
func Default[T any]() (v T) {
	setDefaults(reflect.ValueOf(&v).Elem())
	return v
}

func setDefaults(v reflect.Value) {
	if v.Kind() != reflect.Struct {
		return
	}
	for _, f := range fields(v) {
		text, ok := f.tag.Lookup("default")
		if !ok {
			setDefaults(f.value)
			continue
		}
		if err := (decoder{}).decode(Text("", text), f.value, field{}, []string{f.name}); err != nil {
			panic(fmt.Sprintf("settings: the default declared in %v: %v", v.Type(), err))
		}
	}
}
