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
		on, ok := parseBool(text)
		v.SetBool(on)
		if !ok {
			return fmt.Errorf("%.60q is not true or false", text)
		}
	case v.CanInt():
		n, err := units.ParseCount(text)
		v.SetInt(int64(n))
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, 64)
		v.SetUint(n)
		if err != nil {
			return fmt.Errorf("%.60q is not a whole number", text)
		}
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, 64)
		v.SetFloat(n)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || n < 0 {
			return fmt.Errorf("%.60q is not a number of 0 or more", text)
		}
	}
	return nil
}

func parseBool(text string) (on, ok bool) {
	text = strings.ToLower(text)
	on = slices.Contains([]string{"true", "yes", "on"}, text)
	off := slices.Contains([]string{"false", "no", "off"}, text)
	return on, on || off
}

func asFloat(v reflect.Value) (float64, bool) {
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}
