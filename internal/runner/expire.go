package runner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/loadgen"
)

// popularityWindow is how much of the traffic after an expire fault ranks the
// keys. A stream that starts much later does not feel the fault.
const popularityWindow = 10 * time.Second

// aimExpiries gives the steps with each expire fault aimed at the plan's traffic.
// It reads traces and key files, so it is done before the load.
func aimExpiries(plan loadgen.Plan, steps []chaos.Step) ([]chaos.Step, error) {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if step.Expire == nil {
			continue
		}
		keys, err := keysToExpire(plan, step)
		if err != nil {
			return nil, fmt.Errorf("choosing the keys to expire at %s: %w", step.At, err)
		}
		read, err := plan.ReadsAny(keys, step.At)
		if err != nil {
			return nil, fmt.Errorf("looking for the keys that expire at %s in the traffic: %w", step.At, err)
		}
		steps[i].Expire = step.Expire.Aimed(keys, read)
	}
	return steps, nil
}

// keysToExpire gives a step's keys as the traffic spells them.
func keysToExpire(plan loadgen.Plan, step chaos.Step) ([]string, error) {
	listed, top := step.Expire.IDs, int64(step.Expire.Top)
	if top == 0 && !plan.IDsOnly {
		return listed, nil
	}
	if top == 0 {
		ids, err := chaos.ProductIDs(listed) // which may be written as 1k
		keys := make([]string, len(ids))
		for i, id := range ids {
			keys[i] = strconv.FormatInt(id, 10)
		}
		return keys, err
	}
	keys, err := plan.PopularKeys(top, step.At, step.At+popularityWindow)
	if err == nil && len(keys) == 0 {
		keys, err = plan.PopularKeys(top, step.At, plan.Duration)
	}
	if plan.IDsOnly { // a trace or a list may hold numbers that no product can have
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == "0" || strings.HasPrefix(key, "-") })
	}
	return keys, err
}
