package loadgen

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// This file holds the settings with which a stream describes its own requests and answers. The generator only carries
// them to the driver. Package endpoint gives them their meaning.

// HTTPRequest is what to send. In its URL, header values and body, {key} stands
// for the request's key and ${NAME} for an environment variable.
type HTTPRequest struct {
	URL     string            `yaml:"url" doc:"Where to send requests; {key} stands for the key. A stream may give just a path."`
	Method  string            `yaml:"method" doc:"The method of reads: GET, or POST if there is a body."`
	Headers map[string]string `yaml:"headers" doc:"Headers to send; write a secret as ${NAME} to take it from the environment."`
	Body    string            `yaml:"body" doc:"The body to send; {key} is escaped as its Content-Type needs."`
}

// A StreamRequest is what one stream changes from the target's requests.
type StreamRequest struct {
	HTTPRequest `yaml:",inline"`
	Outcomes    []Rule `yaml:"outcomes" doc:"What this stream's answers mean. These rules are tried before the target's."`
}

// A Rule gives an outcome to the answers that fit it.
type Rule struct {
	Status       Status `yaml:"status" doc:"A status such as 200, or a class such as 5xx; by default any."`
	BodyContains string `yaml:"body_contains" doc:"Text that the body must hold; {key} stands for the key."`
	BodyLacks    string `yaml:"body_lacks" doc:"Text that the body must not hold; {key} stands for the key."`
	Is           string `yaml:"is" required:"true" enum:"ok,not_found,degraded,wrong,failed" doc:"The outcome of such an answer."`
}

// A Status is an HTTP status such as 200, or a class such as 5xx.
type Status string

// UnmarshalText reads a status.
func (s *Status) UnmarshalText(text []byte) error {
	*s = Status(text)
	_, _, err := s.Range()
	return err
}

// Range is the lowest and highest status that s stands for.
func (s Status) Range() (low, high int, err error) {
	if s == "" {
		return 0, 999, nil
	}
	digits, class := strings.CutSuffix(strings.ToLower(string(s)), "xx")
	low, err = strconv.Atoi(digits)
	high = low
	if class {
		low, high = low*100, low*100+99
	}
	if err != nil || len(s) != 3 || low < 100 {
		return 0, 0, fmt.Errorf("%q is not a status such as 200 or a class such as 5xx", string(s))
	}
	return low, high, nil
}

// DefaultOutcome is what an answer means if no rule fits it.
func DefaultOutcome(status int) Outcome {
	switch {
	case status/100 == 2:
		return OK
	case status == http.StatusNotFound:
		return NotFound
	}
	return Failed
}
