package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// A leaf is one scalar of a decoded value. The items of a list each have the name and tags of the list's field.
type leaf struct {
	field
	path []string
}

// leaves lists every scalar at or below v, which f declares and which stands at path.
func leaves(v reflect.Value, f field, path []string) (all []leaf) {
	path = slices.Clip(path)
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return leaves(v.Elem(), f, path)
		}
	case reflect.Struct:
		for _, f := range fields(v) {
			all = append(all, leaves(f.value, f, append(path, f.name))...)
		}
	case reflect.Slice:
		for i := range v.Len() {
			step := strconv.Itoa(i)
			if key := keyFieldIndex(v.Type().Elem()); key >= 0 {
				step = v.Index(i).Field(key).String()
			}
			all = append(all, leaves(v.Index(i), f, append(path, step))...)
		}
	default:
		f.value = v
		return []leaf{{f, path}}
	}
	return all
}

// namesFile reports whether the setting is tagged path, and was given.
func (l leaf) namesFile() bool { return l.is("path") && l.value.String() != "" }

// limit reads the min or max tag in the setting's own type, if it has that tag.
func (l leaf) limit(tag string) (float64, bool) {
	text, ok := l.tag.Lookup(tag)
	limit := reflect.New(l.value.Type()).Elem()
	if !ok || parseScalar(text, limit) != nil {
		return 0, false
	}
	return asFloat(limit)
}

// checkRange refuses a value that is outside its min and max.
func (l leaf) checkRange() error {
	n, _ := asFloat(l.value)
	if low, ok := l.limit("min"); ok && n < low {
		return fmt.Errorf("%v is under the least allowed, %s", l.value, l.tag.Get("min"))
	}
	if high, ok := l.limit("max"); ok && n > high {
		return fmt.Errorf("%v is over the limit of %s", l.value, l.tag.Get("max"))
	}
	return nil
}

// A FileSetting is a setting that is tagged path, and the file that it names.
type FileSetting struct {
	Path []string
	File string
}

// FileSettings lists the settings tagged path that were given.
func FileSettings[T any](settings *T) (list []FileSetting) {
	for _, l := range leaves(reflect.ValueOf(settings), field{}, nil) {
		if l.namesFile() {
			list = append(list, FileSetting{l.path, l.value.String()})
		}
	}
	return list
}

// Files lists the files that the settings tagged path name.
func Files[T any](settings *T) (files []string) {
	for _, setting := range FileSettings(settings) {
		files = append(files, setting.File)
	}
	return files
}
