package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

const (
	// restartAfter is how long a service that the audit started may take to recover, before it is restarted.
	restartAfter = 12 * time.Second
	// longestRecovery is longer than the minute for which circuit breakers commonly stay open.
	longestRecovery = 70 * time.Second
	healthPause     = 250 * time.Millisecond
)

// awaitHealthy returns once the service behaves as it did in calm traffic. after names what it has been through.
func (a *auditor) awaitHealthy(ctx context.Context, after string) error {
	began, mayRestart := time.Now(), a.session.CanRestart()
	for {
		died := a.session.Err()
		var symptom string
		if died != nil {
			symptom = died.Error()
		} else {
			symptom = a.findSymptom(ctx)
		}
		waited := time.Since(began)

		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case symptom == "":
			return nil
		case mayRestart && (died != nil || waited > restartAfter):
			a.note("The service was restarted after %s, because %s.", after, symptom)
			a.progress("Restarting the service")
			if err := a.session.Restart(ctx); err != nil {
				return fmt.Errorf("restarting the service after %s: %w", after, err)
			}
			mayRestart = false
		case died != nil || waited > longestRecovery:
			return fmt.Errorf("the service did not recover from %s: %s later, %s", after, format.Duration(waited), symptom)
		}
		lifecycle.Sleep(ctx, healthPause)
	}
}

// findSymptom says how the service differs from the baseline, or is empty if it does not.
func (a *auditor) findSymptom(ctx context.Context) string {
	b := &a.baseline
	a.wire.reset()
	o := a.readWarmKeys(ctx, max(len(a.keys.warm), 8), b.rate)
	perRead := func(which func(keyEvent) bool) float64 { return shareOf(o.count(which), len(o.answers)) }
	rebuildQueries := o.queriesWhere(b.isRebuildQuery)
	switch {
	case len(o.unserved()) > 0:
		return "cached reads failed with " + o.unserved().commonest().describe()
	case o.medianLatency() > 3*b.cachedLatency()+50*time.Millisecond:
		return "cached reads took " + format.Duration(o.medianLatency())
	case !b.hasLocalCache && perRead(keyEvent.isHit) < 0.9*b.perCachedRead(keyEvent.isHit):
		return "it did not find its keys in Redis, or did not look"
	case len(rebuildQueries) > len(b.calm.queriesWhere(b.isRebuildQuery)):
		return "it was still rebuilding keys"
	}

	// Only a miss shows that the database is used again, and Redis too behind a local cache.
	keys := a.lostKeys(ctx, 1)
	if len(keys) == 0 {
		return ""
	}
	miss := a.read(ctx, keys[0])
	a.keys.noteAbsent(miss.answers)
	switch {
	case len(miss.failures()) > 0:
		return "a read of a lost key failed with " + miss.answers[0].describe()
	case len(miss.served()) == 0:
		return ""
	case miss.count(b.isOnLostKey) == 0:
		return "a read of a lost key did not look in Redis"
	case b.seesRebuildQueries() && b.rebuilds(miss.traffic) == 0:
		return "a read of a lost key did not ask the database"
	}
	return ""
}
