package trace

import (
	"errors"
	"fmt"
)

// The formats.
const (
	Auto    = "auto"
	Keys    = "keys"
	CSV     = "csv"
	Twitter = "twitter"
	Access  = "access"
	Monitor = "monitor"
)

// A Source is a trace file and how to read it. Only File is needed.
type Source struct {
	File       string `yaml:"file" required:"true" path:"true" doc:"The trace: plain, gzip or zstd."`
	Format     string `yaml:"format" default:"auto" enum:"auto,keys,csv,twitter,access,monitor" doc:"The trace's format; auto recognises it from the first lines."`
	Separator  string `yaml:"separator" default:"auto" enum:"auto,comma,semicolon,tab" doc:"What separates the CSV's columns; needed only if more than one would fit."`
	Column     string `yaml:"column" doc:"The CSV column that holds the key, by name or by number from 1."`
	TimeColumn string `yaml:"time_column" doc:"The CSV column that holds the time, by name or by number from 1."`
	TimeUnit   string `yaml:"time_unit" default:"auto" enum:"auto,s,ms,us,ns" doc:"The unit of a numeric time column; auto goes by the column's name, then by the size of a Unix time."`
	OpColumn   string `yaml:"op_column" doc:"The CSV column that tells reads from writes, by name or by number from 1."`
	Header     *bool  `yaml:"header" doc:"Whether the CSV has a header row; recognised when left out."`
	Writes     bool   `yaml:"writes" doc:"Replay the trace's writes as well as its reads."`
}

// UnmarshalText takes a file name as shorthand.
func (s *Source) UnmarshalText(text []byte) error {
	*s = Source{File: string(text), Format: Auto, Separator: Auto, TimeUnit: Auto}
	return nil
}

// Check refuses settings that make no sense. It does not open the file.
func (s Source) Check() error {
	if s.File == "" {
		return errors.New("a trace needs a file")
	}
	if _, ok := timeUnits[s.TimeUnit]; !ok && s.TimeUnit != "" && s.TimeUnit != Auto {
		return fmt.Errorf("time_unit %q is not one of auto, s, ms, us, ns", s.TimeUnit)
	}
	if _, ok := separators[s.Separator]; !ok && s.Separator != "" && s.Separator != Auto {
		return fmt.Errorf("separator %q is not one of auto, comma, semicolon, tab", s.Separator)
	}
	switch s.Format {
	case "", Auto, CSV:
		return nil
	case Keys, Twitter, Access, Monitor:
		if s.hasCSVSettings() {
			return fmt.Errorf("separator, column, time_column, op_column and header are for format csv, not %s", s.Format)
		}
		return nil
	}
	return fmt.Errorf("format %q is not one of auto, keys, csv, twitter, access, monitor", s.Format)
}

func (s Source) hasCSVSettings() bool {
	_, hasSeparator := separators[s.Separator]
	return hasSeparator || s.Column != "" || s.TimeColumn != "" || s.OpColumn != "" || s.Header != nil
}
