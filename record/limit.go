package record

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/units"
)

// A Limit is a threshold in the unit it was written in.
type Limit struct {
	Value float64
	Unit  Unit

	isRate bool // it was written with a period, as in 50/s, so it can mean nothing else
}

// A Unit says what a value measures.
type Unit int

// The units.
const (
	Number  Unit = iota // a count, per second unless it is a total
	Share               // of 1
	Seconds             // a duration
	Bytes
)

// UnmarshalText reads 1000, 50k/s, 99.5%, 15ms or 100MB.
func (l *Limit) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if strings.HasSuffix(s, "%") {
		share, err := units.ParseRatio(s)
		*l = Limit{Value: float64(share), Unit: Share}
		return err
	}
	if n, err := units.ParseRate(s); err == nil {
		*l = Limit{Value: float64(n), Unit: Number, isRate: strings.Contains(s, "/")}
	} else if d, err := units.ParseDuration(s); err == nil {
		*l = Limit{Value: d.Seconds(), Unit: Seconds}
	} else if size, err := units.ParseSize(s); err == nil {
		*l = Limit{Value: float64(size), Unit: Bytes}
	} else {
		return fmt.Errorf("%q is not a limit such as 1000, 50k, 99.5%%, 15ms or 100MB", s)
	}
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l Limit) String() string {
	switch l.Unit {
	case Share:
		return units.Ratio(l.Value).String()
	case Seconds:
		return time.Duration(math.Round(l.Value * 1e9)).String()
	case Bytes:
		return units.Size(l.Value).String()
	}
	return strings.TrimSuffix(units.Rate(l.Value).String(), "/s")
}
