package units

import (
	"math"
	"strconv"
)

func formatDecimal(n float64) string { return strconv.FormatFloat(roundNoise(n), 'f', -1, 64) }

// formatShort writes n with a suffix where that loses nothing.
func formatShort(n float64) string {
	switch {
	case n >= 1e6 && math.Mod(n, 1e5) == 0:
		return formatDecimal(n/1e6) + "M"
	case n >= 1e4 && math.Mod(n, 100) == 0:
		return formatDecimal(n/1e3) + "k"
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func (c Count) String() string { return formatShort(float64(c)) }
func (r Rate) String() string  { return formatShort(roundNoise(float64(r))) + "/s" }
func (r Ratio) String() string { return formatDecimal(float64(r)*100) + "%" }

func (s Size) String() string {
	for _, unit := range []struct {
		name  string
		bytes Size
	}{{"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"KB", 1e3}} {
		if s > 0 && s%unit.bytes == 0 {
			return strconv.FormatInt(int64(s/unit.bytes), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// UnmarshalText reads a count.
func (c *Count) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCount(string(text))
	return err
}

// UnmarshalText reads a rate.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

// UnmarshalText reads a ratio.
func (r *Ratio) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRatio(string(text))
	return err
}

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}

// MarshalText writes what UnmarshalText reads.
func (c Count) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// MarshalText writes what UnmarshalText reads.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText writes what UnmarshalText reads.
func (r Ratio) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// MarshalText writes what UnmarshalText reads.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
