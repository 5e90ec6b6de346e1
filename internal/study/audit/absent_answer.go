package audit

import (
	"context"
	"slices"

	"github.com/cachedrill/cachedrill/loadgen"
)

// An absentAnswer is how a service says "not found" without a 404: by a redirect, or by a fixed page with a 200.
// Unless that is known, IDs past the end pass for items, and a write might create one.
type absentAnswer struct {
	status   uint16
	bodyHash uint32
}

// matches ignores the body of a redirect, which often repeats the path.
func (absent absentAnswer) matches(r loadgen.Result) bool {
	return r.Status == absent.status && (isRedirect(r.Status) || r.BodyHash == absent.bodyHash)
}

func isRedirect(status uint16) bool { return status/100 == 3 }

// learnAbsentAnswer looks for one answer that made-up keys all get, and that no popular key got.
func (a *auditor) learnAbsentAnswer(ctx context.Context, popular answers) {
	const samples = 3
	var absent absentAnswer
	keys := a.keys.inventKeys(samples)
	if len(keys) < samples {
		return
	}
	for i, key := range keys {
		got := a.read(ctx, key).answers[0]
		if i == 0 {
			absent = absentAnswer{status: got.Status, bodyHash: got.BodyHash}
		}
		isAmbiguous := got.isServed() || got.isFailure() && isRedirect(got.Status)
		if !isAmbiguous || !absent.matches(got.Result) {
			return
		}
	}
	if slices.ContainsFunc(popular, func(served answer) bool { return absent.matches(served.Result) }) {
		return
	}
	a.client.absent = &absent
	a.note("Made-up keys all got the same answer, with status %d, so it was taken to mean \"not found\".", absent.status)
}
