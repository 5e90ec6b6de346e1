package settings

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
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
			if key := keyField(v.Type().Elem()); key >= 0 {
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

// A Scaled is a setting that Scale multiplied.
type Scaled struct {
	Path    []string
	Written float64
	Exact   float64 // Written times the factor
	Value   float64 // what it was set to, once rounded and held to its least
	Whole   bool    // it takes only whole numbers
}

// Scale multiplies the settings tagged scale. Whole numbers stay at 1 or more.
func Scale[T any](settings *T, factor float64) error {
	_, err := ApplyScale(settings, factor)
	return err
}

// ApplyScale is Scale that also says what became of each setting.
func ApplyScale[T any](settings *T, factor float64) ([]Scaled, error) {
	var all []Scaled
	err := walk(reflect.ValueOf(settings), field{}, nil, func(v reflect.Value, f field, path []string) error {
		written, _ := number(v)
		if !f.is("scale") || written <= 0 {
			return nil
		}
		least, _ := f.limit("min", v)
		value := max(written*factor, least)
		if v.CanInt() {
			value = max(math.Round(value), 1)
			v.SetInt(int64(value))
		} else {
			v.SetFloat(value)
		}
		if err := f.checkRange(v); err != nil {
			return fmt.Errorf("%s, multiplied by %.4g: %w", strings.Join(path, "."), factor, err)
		}
		all = append(all, Scaled{Path: path, Written: written, Exact: written * factor, Value: value, Whole: v.CanInt()})
		return nil
	})
	return all, err
}

// Files lists the settings tagged path that name a file.
func Files[T any](settings *T) (files []*string) {
	_ = walk(reflect.ValueOf(settings), field{}, nil, func(v reflect.Value, f field, _ []string) error {
		if f.is("path") && v.String() != "" {
			file, _ := reflect.TypeAssert[*string](v.Addr())
			files = append(files, file)
		}
		return nil
	})
	return files
}
