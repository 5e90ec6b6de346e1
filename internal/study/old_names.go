package study

// Span is the former name of Range.
type Span = Range

// Questions is the former name of CapacityOptions.
type Questions = CapacityOptions

// ParseSpan is the former name of ParseRange.
func ParseSpan(text string) (Range, error) { return ParseRange(text) }
