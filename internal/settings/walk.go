package settings

import (
	"reflect"
	"slices"
	"strconv"
)

// walk visits every scalar below v, with the field that declares it.
func walk(v reflect.Value, f field, path []string, visit func(reflect.Value, field, []string) error) error {
	path = slices.Clip(path)
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return walk(v.Elem(), f, path, visit)
		}
	case reflect.Struct:
		for _, f := range fields(v) {
			if err := walk(f.value, f, append(path, f.name), visit); err != nil {
				return err
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			step := strconv.Itoa(i)
			if key := keyFieldIndex(v.Type().Elem()); key >= 0 {
				step = v.Index(i).Field(key).String()
			}
			if err := walk(v.Index(i), f, append(path, step), visit); err != nil {
				return err
			}
		}
	default:
		return visit(v, f, path)
	}
	return nil
}

// Files lists the files that the settings tagged path name.
func Files[T any](settings *T) (files []string) {
	_ = walk(reflect.ValueOf(settings), field{}, nil, func(v reflect.Value, f field, _ []string) error {
		if f.is("path") && v.String() != "" {
			files = append(files, v.String())
		}
		return nil
	})
	return files
}
