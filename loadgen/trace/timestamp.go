package trace

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	timeUnits = map[string]time.Duration{
		"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
	}

	// Layouts that put day and month in digits before the year are left out as
	// ambiguous. Each of these also takes a fraction of a second.
	dateLayouts = []string{
		"02/Jan/2006:15:04:05 -0700", time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
		"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 Z0700",
		"2006-01-02 15:04:05 UTC", time.DateTime, "2006/01/02 15:04:05",
	}

	exponential = regexp.MustCompile(`^\d(?:\.(\d*))?[eE]([-+]?\d\d?)$`)

	errRounded = errors.New("the time's exponent hides its last digits, as when a spreadsheet rounds it; " +
		"save the column as plain numbers")
	errTime = errors.New("the time is neither a plain number nor a date such as 2024-05-17T10:05:03Z")
)

// maxTime is in 2255, short of where a Duration overflows.
const maxTime = 9e9 * time.Second

// A timeParser reads time stamps as time since 1970, or since whatever they count from.
type timeParser struct {
	unit   time.Duration // of numbers; 0 goes by their size
	layout int           // the last that fitted
	// The last date that was read, which the next line often repeats.
	lastText string
	lastTime time.Duration
}

func (p *timeParser) parse(text string) (time.Duration, error) {
	if text == p.lastText && text != "" {
		return p.lastTime, nil
	}
	if at, ok := p.parseNumber(text); ok {
		return at, nil
	}
	for i := range dateLayouts {
		layout := (p.layout + i) % len(dateLayouts)
		t, err := time.Parse(dateLayouts[layout], text)
		if at := t.Sub(time.Unix(0, 0)); err == nil && at >= 0 && at < maxTime {
			p.layout, p.lastText, p.lastTime = layout, text, at
			return at, nil
		}
	}
	return p.parseScientific(text)
}

// parseScientific reads 1.7159400000002E+09 or 5e-05, as NumPy and pandas write them.
func (p *timeParser) parseScientific(text string) (time.Duration, error) {
	match := exponential.FindStringSubmatch(text)
	if match == nil {
		return 0, errTime
	}
	exponent, _ := strconv.Atoi(match[2]) // the pattern allows only a small number
	if decimals := len(match[1]); exponent > decimals {
		return 0, errRounded
	}
	exact, _ := new(big.Rat).SetString(text) // the pattern allows only a number
	if at, ok := p.parseNumber(exact.FloatString(9)); ok {
		return at, nil
	}
	return 0, errTime
}

// parseNumber reads a decimal exactly: a float64 cannot hold a Unix time's nanoseconds.
func (p *timeParser) parseNumber(text string) (time.Duration, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	var n time.Duration
	for _, digit := range []byte(whole) {
		if digit < '0' || digit > '9' || n > maxTime/10 {
			return 0, false
		}
		n = n*10 + time.Duration(digit-'0')
	}
	unit := p.unit
	if unit == 0 {
		// 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
		unit = time.Second
		for rest := n; rest >= 1e11 && unit > 1; rest /= 1000 {
			unit /= 1000
		}
	}
	if whole == "" || n >= maxTime/unit {
		return 0, false
	}
	at := time.Duration(int64(n) * int64(unit))
	for _, digit := range []byte(fraction) {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		unit /= 10
		at += unit * time.Duration(digit-'0')
	}
	return at, true
}
