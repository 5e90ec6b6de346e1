package settings

import (
	"fmt"
	"math"
	"reflect"
	"strings"
)

// A Scaled is a setting that ApplyScale multiplied.
type Scaled struct {
	Path     []string
	Original float64
	Exact    float64 // Original times the factor
	Value    float64 // what it was set to, after rounding and its min
	Integer  bool
}

// ApplyScale multiplies the settings tagged scale, and lists them. An integer is
// rounded, but not below 1. Zero usually means "no limit" or "off", and stays zero.
func ApplyScale[T any](settings *T, factor float64) ([]Scaled, error) {
	var scaled []Scaled
	for _, l := range leaves(reflect.ValueOf(settings), field{}, nil) {
		v := l.value
		original, _ := asFloat(v)
		if !l.is("scale") || original <= 0 {
			continue
		}
		minimum, _ := l.limit("min")
		exact := original * factor
		value := max(exact, minimum)
		if v.CanInt() {
			value = max(math.Round(value), 1)
			v.SetInt(int64(value))
		} else {
			v.SetFloat(value)
		}
		if err := l.checkRange(); err != nil {
			return scaled, fmt.Errorf("%s, multiplied by %.4g: %w", strings.Join(l.path, "."), factor, err)
		}
		scaled = append(scaled, Scaled{Path: l.path, Original: original, Exact: exact, Value: value, Integer: v.CanInt()})
	}
	return scaled, nil
}
