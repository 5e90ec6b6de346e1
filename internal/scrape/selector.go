package scrape

import (
	"fmt"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// A Selector is a counter's name and some of its labels: sql_total{op="select"}.
type Selector struct {
	name   string
	labels map[string]string
}

// ParseSelector reads a selector, which is written as a series is on the page.
func ParseSelector(text string) (Selector, error) {
	// With a value it is a line of the exposition format.
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text + " 0\n"))
	if err == nil && len(families) == 1 && !strings.Contains(text, "\n") {
		for name, family := range families {
			series := family.GetMetric()[0]
			if series.TimestampMs != nil { // the text ended in a value of its own
				break
			}
			s := Selector{name: name, labels: map[string]string{}}
			for _, label := range series.GetLabel() {
				s.labels[label.GetName()] = label.GetValue()
			}
			return s, nil
		}
	}
	return Selector{}, fmt.Errorf(`%q is not a series such as sql_total{op="select"}`, text)
}

// matches reports whether a series has the selector's labels. As in PromQL, a
// label that is absent is empty.
func (s Selector) matches(labels map[string]string) bool {
	for name, value := range s.labels {
		if labels[name] != value {
			return false
		}
	}
	return true
}
