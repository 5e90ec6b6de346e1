package runner

import (
	"context"

	"github.com/cachedrill/cachedrill/internal/system"
	"github.com/cachedrill/cachedrill/scenarios"
)

// Open starts the service of a prepared scenario for a caller that makes its own experiments.
// Nothing is recorded. See [system.Provider.Open].
func (r *Runner) Open(ctx context.Context, s *scenarios.Scenario, run system.Run) (*system.Session, error) {
	run.Secrets, run.Output = s.Document.Secrets(), s.Document.OutputFilter()
	session, err := r.systems.Open(ctx, s, run)
	if err != nil {
		return nil, run.Secrets.HideError(err)
	}
	session.Info.Environment = withMachine(session.Info.Environment, 1)
	return session, nil
}
