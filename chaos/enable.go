package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Enable switches a mitigation on in mid-run, as an on-call engineer would.
type Enable struct {
	Mitigation string `yaml:"mitigation" required:"true" doc:"The mitigation to switch on."`
}

// Check has nothing to reject.
func (Enable) Check() error { return nil }

func (e Enable) describe(string) traits {
	return traits{label: e.Mitigation + " enabled", instant: true, supportedBy: e.supportedBy}
}

func (e Enable) supportedBy(can Abilities) error {
	if len(can.Mitigations) == 0 {
		return errors.New("only the reference service has mitigations to enable; for your own, use exec")
	}
	if !slices.Contains(can.Mitigations, e.Mitigation) {
		return fmt.Errorf("there is no mitigation %q to enable; there are %s",
			e.Mitigation, strings.Join(can.Mitigations, ", "))
	}
	return nil
}

func (e Enable) apply(ctx context.Context, fc faultContext) (undoFunc, error) {
	return nil, fc.targets.Service.Enable(ctx, e.Mitigation)
}
