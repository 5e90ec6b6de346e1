package settings

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema describes T for editors. It is looser than Decode, which alone knows
// the grammar of units and the rules across fields.
func Schema[T any]() *jsonschema.Schema { return schemaOf(reflect.TypeFor[T](), field{}) }

func types(names ...string) *jsonschema.Schema { return &jsonschema.Schema{Types: names} }

func anyOf(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

func schemaOf(t reflect.Type, f field) *jsonschema.Schema {
	v := reflect.New(t).Elem()
	_, shorthand := unmarshaler(v)
	var s *jsonschema.Schema
	switch kind := t.Kind(); {
	case kind == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		return anyOf(types("boolean"), schemaOf(t.Elem(), f))
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), f)
	case kind == reflect.Struct:
		s = structSchema(fields(v))
		if rest, found := restField(v); found {
			s.AdditionalProperties = schemaOf(rest.value.Type().Elem(), field{})
			s.AdditionalProperties.Description = rest.tag.Get("doc")
		}
	case kind == reflect.Map || kind == reflect.Slice && keyFieldIndex(t.Elem()) >= 0:
		s = &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem(), field{})}
	case kind == reflect.Slice:
		item := schemaOf(t.Elem(), f)
		s = &jsonschema.Schema{Type: "array", Items: item}
		shorthand = shorthand || t.Elem().Kind() != reflect.Struct // one item needs no brackets
	case kind == reflect.Bool:
		return types("boolean")
	case t == durationType:
		return &jsonschema.Schema{Types: []string{"string", "integer"}, Pattern: `^0$|(s|m|h)$`}
	case f.tag.Get("enum") != "":
		s = types("string")
		for name := range strings.SplitSeq(f.tag.Get("enum"), ",") {
			s.Enum = append(s.Enum, name)
		}
		return s
	default:
		return types("string", "number", "boolean")
	}
	if shorthand {
		return anyOf(types("string", "number"), s)
	}
	return s
}

func structSchema(list []field) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Types:                []string{"object", "null"},
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}, // none is allowed
		PropertyOrder:        names(list),
	}
	for i, f := range list {
		if f.oneof {
			return oneofSchema(f, slices.Concat(list[:i], list[i+1:]))
		}
		property := schemaOf(f.value.Type(), f)
		property.Description = f.tag.Get("doc")
		if text, ok := f.tag.Lookup("default"); ok && f.value.Kind() == reflect.Bool {
			property.Default = []byte(text)
		} else if ok {
			property.Default, _ = json.Marshal(text) // a string cannot fail
		}
		s.Properties[f.name] = property
		if f.is("required") {
			s.Required = append(s.Required, f.name)
		}
	}
	return s
}

// oneofSchema has one alternative for each option: the selector fixed to that
// option's name, the settings common to all, and the option's own.
func oneofSchema(selector field, common []field) *jsonschema.Schema {
	var options []*jsonschema.Schema
	for _, option := range fields(selector.value) {
		tag := reflect.StructTag(`required:"true" enum:"` + option.name + `" ` + string(option.tag))
		kind := field{name: selector.name, tag: tag, value: reflect.ValueOf(new("")).Elem()}
		own := fields(reflect.New(option.value.Type().Elem()).Elem())
		options = append(options, structSchema(slices.Concat([]field{kind}, common, own)))
	}
	return anyOf(options...)
}
