package audit

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"time"

	"github.com/cachedrill/cachedrill/internal/servers/lifecycle"
)

// findKeys warms the most popular keys, and finds how far down the list keys exist.
func (a *auditor) findKeys(ctx context.Context) error {
	popular := a.keys.mostPopular()
	a.awaitFirstAnswer(ctx, popular[0])
	var first answers
	for _, key := range popular {
		first = append(first, a.read(ctx, key).answers...)
		if first[len(first)-1].TimedOut {
			break
		}
	}
	if served := first.served(); 2*len(served) <= len(first) {
		return explainUnserved(first)
	}
	for _, served := range first.served() {
		a.keys.warm = append(a.keys.warm, served.Key)
	}
	a.keys.noteAbsent(first)
	a.baseline.firstReads = first.served()
	a.learnAbsentAnswer(ctx, first.served())

	asked := slices.Concat(popular, a.cutOffAbsentKeys(ctx, len(popular)))
	a.keys.fill(asked)
	return nil
}

// awaitFirstAnswer gives a service that was started before the proxies the time to connect to them.
func (a *auditor) awaitFirstAnswer(ctx context.Context, key string) {
	const patience, pause = 10 * time.Second, 200 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience && a.session.Err() == nil; {
		first := a.read(ctx, key).answers[0]
		isFinal := !first.isFailure() || first.Status != 0 && first.Status < http.StatusInternalServerError
		if isFinal || !lifecycle.Sleep(ctx, pause) {
			return
		}
	}
}

func explainUnserved(first answers) error {
	unserved := first.unserved()
	commonest := unserved.commonest()
	advice := "An audit needs a healthy service"
	switch status := commonest.Status; {
	case commonest.isNotFound():
		advice = "Check the URL, and give keys that exist with --keys FILE or --ids N"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "Give it credentials, as in -H 'Authorization: Bearer ${TOKEN}'"
	case status/100 == 3:
		advice = "Redirects are not followed, so give the final URL, or the credentials that a login page asks for"
	case status/100 == 4:
		advice = "Check the URL, the headers and the keys"
	}
	return fmt.Errorf("the service did not serve %d of its %d most popular keys, %s. %s",
		len(unserved), len(first), unserved.describe(), advice)
}

// cutOffAbsentKeys shortens the list of keys to those that exist, since by default it is just the IDs from 1 up.
// The first known of them do exist. It returns the keys that it asked for.
func (a *auditor) cutOffAbsentKeys(ctx context.Context, known int) (asked []string) {
	// A key counts as past the end only if its neighbours are absent too, since a range may have gaps.
	const neighbours = 4
	all := a.keys.all
	isPastEnd := func(i int) bool {
		for _, key := range all[i:min(i+neighbours, len(all))] {
			asked = append(asked, key)
			if !a.read(ctx, key).answers[0].isNotFound() {
				return false
			}
		}
		return true
	}
	if last := max(known, len(all)-neighbours); last < len(all) && isPastEnd(last) {
		end := known + sort.Search(last-known, func(i int) bool { return isPastEnd(known + i) })
		a.keys.all = all[:end]
	}
	return asked
}
