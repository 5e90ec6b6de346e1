package audit

import (
	"context"
	"slices"

	"github.com/cachedrill/cachedrill/loadgen"
)

// A service that catches every error may answer with a 404, or with an empty 200, in place of a 500.
// This file tells those answers from true ones.

// standInReason tells a stand-in from an answer that the scenario's own rules call wrong.
const standInReason = "the same body for several keys"

// standInAdvice follows the evidence of a check that counted stand-ins as failures.
const standInAdvice = " Different keys got one and the same body, in place of their own. " +
	"If that is your fallback, call it degraded in target.outcomes."

// markStandIns marks as wrong the answers whose body was given for several keys, and never in calm traffic.
// It marks none if keys share bodies in calm traffic too.
func (b *baseline) markStandIns(reads answers) {
	usual := keysByBody(b.calm.answers)
	for _, keys := range usual {
		if len(keys) > 1 {
			return
		}
	}
	given := keysByBody(reads)
	for i, read := range reads {
		if read.Outcome == loadgen.OK && len(given[read.BodyHash]) > 1 && usual[read.BodyHash] == nil {
			reads[i].Outcome, reads[i].Reason = loadgen.Wrong, standInReason
		}
	}
}

func keysByBody(reads answers) map[uint32][]string {
	keys := map[uint32][]string{}
	for _, read := range reads {
		if read.Outcome == loadgen.OK && !slices.Contains(keys[read.BodyHash], read.Key) {
			keys[read.BodyHash] = append(keys[read.BodyHash], read.Key)
		}
	}
	return keys
}

func (a answer) isStandIn() bool { return a.Outcome == loadgen.Wrong && a.Reason == standInReason }

// recheckDenials is for reads of keys that may not exist, once a fault is over. It reads again each key that got no
// item. If the key is served now, its first answer is marked as a failure; and if it gets the same, as not found.
func (a *auditor) recheckDenials(ctx context.Context, reads answers) {
	for i, read := range reads {
		if !read.isNotFound() && !read.isStandIn() {
			continue
		}
		again := a.read(ctx, read.Key).answers[0]
		switch isSame := again.Outcome == loadgen.OK && again.BodyHash == read.BodyHash; {
		case isSame:
			reads[i].Outcome = loadgen.NotFound
		case again.isServed() && read.isNotFound():
			reads[i].Outcome = loadgen.Failed
		}
	}
}
