package settings

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// A field is one declared setting of a struct.
type field struct {
	name  string
	tag   reflect.StructTag
	value reflect.Value
	oneof bool // name is the key that picks one pointer of value
}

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

func names(list []field) []string {
	all := make([]string, len(list))
	for i, f := range list {
		all[i] = f.name
	}
	return all
}

// keyField is the field that names an entry of an ordered mapping, or -1.
func keyField(t reflect.Type) int {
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
		if err := (decoder{}).value(Text("", text), f.value, field{}, []string{f.name}); err != nil {
			panic(fmt.Sprintf("settings: the default declared in %v: %v", v.Type(), err))
		}
	}
}

var durationType = reflect.TypeFor[time.Duration]()

func unmarshaler(v reflect.Value) (encoding.TextUnmarshaler, bool) {
	return reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
}

// parseScalar sets v from text, in the grammar of its type.
func parseScalar(text string, v reflect.Value) error {
	if u, ok := unmarshaler(v); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case v.Type() == durationType:
		d, err := units.ParseDuration(text)
		v.SetInt(int64(d))
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		on, ok := toggle(text)
		if v.SetBool(on); !ok {
			return fmt.Errorf("%.60q is not true or false", text)
		}
	case v.CanInt():
		n, err := units.ParseCount(text)
		v.SetInt(int64(n))
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, 64)
		if v.SetUint(n); err != nil {
			return fmt.Errorf("%.60q is not a whole number", text)
		}
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, 64)
		if v.SetFloat(n); err != nil || math.IsNaN(n) || math.IsInf(n, 0) || n < 0 {
			return fmt.Errorf("%.60q is not a number of 0 or more", text)
		}
	}
	return nil
}

func toggle(text string) (on, ok bool) {
	text = strings.ToLower(text)
	on = slices.Contains([]string{"true", "yes", "on"}, text)
	return on, on || slices.Contains([]string{"false", "no", "off"}, text)
}

func number(v reflect.Value) (float64, bool) {
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}

// limit is the field's min or max as a number, read in the type of v.
func (f field) limit(tag string, v reflect.Value) (float64, bool) {
	text, ok := f.tag.Lookup(tag)
	limit := reflect.New(v.Type()).Elem()
	if !ok || parseScalar(text, limit) != nil {
		return 0, false
	}
	return number(limit)
}

// checkRange holds v to its field's min and max.
func (f field) checkRange(v reflect.Value) error {
	n, _ := number(v)
	if least, ok := f.limit("min", v); ok && n < least {
		return fmt.Errorf("%s is under the least allowed, %s", format(v), f.tag.Get("min"))
	}
	if most, ok := f.limit("max", v); ok && n > most {
		return fmt.Errorf("%s is over the limit of %s", format(v), f.tag.Get("max"))
	}
	return nil
}

// format writes a scalar as parseScalar reads it.
func format(v reflect.Value) string {
	if m, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
		text, _ := m.MarshalText() // settings' own types do not fail
		return string(text)
	}
	return fmt.Sprint(v)
}
