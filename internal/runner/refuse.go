package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cachedrill/cachedrill/chaos"
	"github.com/cachedrill/cachedrill/internal/servers"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/scenarios"
	"github.com/cachedrill/cachedrill/target"
	"github.com/cachedrill/cachedrill/units"
)

const maxRepeat = 1000

func (l *Runner) checkOptions(s *scenarios.Scenario) error {
	own := s.Variants[0].Target != nil
	switch {
	case l.Link != Direct && l.Link != HTTP:
		return units.Unknown("link", l.Link, []string{Direct, HTTP})
	case l.Repeat > maxRepeat:
		return fmt.Errorf("--repeat is at most %d", maxRepeat)
	case l.Pipeline != 0 && own:
		return errors.New("--pipeline is for --link http; for your own service, set target.pipeline")
	case l.Pipeline < 0 || l.Pipeline > 4096 || l.Pipeline != 0 && l.Link != HTTP:
		return errors.New("--pipeline takes 1 to 4096, and goes with --link http")
	case own && (l.Redis != "auto" || l.DB != "auto"):
		return errors.New("--redis and --db choose the reference service's servers; name those of your own under proxies and target.metrics")
	case l.Shard.Count > 1 && !own:
		return errors.New("shards share one service: start `cachedrill serve`, and give the scenario target: {url: URL/products/{key}, reference: true}")
	case l.Shard.Count > 1 && l.StartAt.IsZero():
		return errors.New("--shard needs --start-at, the same for every shard")
	case time.Until(l.StartAt) > 24*time.Hour:
		return errors.New("--start-at is more than a day away")
	}
	return nil
}

// refuseSize finds a reference service that is too large for anything but plan.
func refuseSize(s *scenarios.Scenario) error {
	const maxProducts, maxInstances units.Count = 10_000_000, 64
	tooMany := func(n, limit units.Count) error {
		return fmt.Errorf("%v is over the limit of %v for a run; cachedrill plan estimates larger sizes", n, limit)
	}
	for _, v := range s.Variants {
		switch instances := units.Count(v.Service.Instances); {
		case v.Target != nil:
		case v.Data.Products > maxProducts:
			return v.ErrorAt(tooMany(v.Data.Products, maxProducts), "data", "products")
		case instances > maxInstances:
			return v.ErrorAt(tooMany(instances, maxInstances), "service", "instances")
		default:
			if err := target.CheckSize(v.Settings, v.Standby); err != nil {
				return v.ErrorAt(err, "data")
			}
		}
	}
	return nil
}

// refuseFaults finds a fault that the chosen servers or the service cannot do.
func (l *Runner) refuseFaults(s *scenarios.Scenario) error {
	for _, v := range s.Variants {
		can := l.abilities(s, v)
		for i, step := range s.Faults {
			if err := step.AsInputError(can); err != nil {
				return v.ErrorAt(err, "faults", strconv.Itoa(i))
			}
		}
	}
	return nil
}

// findPrograms refuses an exec fault whose programs this machine lacks.
func findPrograms(s *scenarios.Scenario) error {
	for i, step := range s.Faults {
		if step.Exec == nil {
			continue
		}
		if err := step.Exec.Find(s.Document.Dir); err != nil {
			return s.Variants[0].ErrorAt(err, "faults", strconv.Itoa(i))
		}
	}
	return nil
}

func (l *Runner) abilities(s *scenarios.Scenario, v scenarios.Variant) chaos.Abilities {
	t := v.Target
	if t == nil {
		can := servers.Abilities(l.redisMode, v.Redis, l.dbMode)
		can.Reference, can.Mitigations = true, target.MitigationNames()
		return can
	}
	can := s.Proxies.Abilities()
	can.Reference, can.Mitigations = t.Reference, target.MitigationNames()
	can.Expire = l.AllowExpire && strings.Contains(t.RedisKey, "{key}")
	can.Restart = len(t.Command) > 0
	return can
}

// Check finds what no choice of servers could run on this shard. It starts nothing
// and connects to nothing. It is the one list of refusals: the check command is
// this, and every run begins with it.
func Check(s *scenarios.Scenario, shard record.Shard) error {
	best := Runner{Options: Options{AllowExpire: true, Shard: shard}, redisMode: servers.Local, dbMode: servers.Local}
	unready := s.Ready()
	err := errors.Join(unready, s.CheckScale(), refuseSize(s), best.refuseFaults(s))
	if unready == nil {
		err = errors.Join(err, best.refuseSourceless(s))
	}
	if shard.Index == 0 && unready == nil { // the others play no faults and start no service
		err = errors.Join(err, findPrograms(s), checkOwnServices(s))
	}
	if err == nil {
		return nil
	}
	return AsInputError(s.Document.Secrets().HideError(err))
}

// CheckHere is Check, and the check of the lab's own options. If they name a
// server, it is all of Prepare, and so depends on what this machine has.
func (l *Runner) CheckHere(ctx context.Context, d scenarios.Document, o scenarios.Options) (*scenarios.Scenario, error) {
	if l.Redis != "auto" || l.DB != "auto" {
		return l.Prepare(ctx, d, o)
	}
	s, err := d.Resolve(o)
	if err != nil {
		return nil, AsInputError(err)
	}
	if err := errors.Join(l.checkOptions(s), Check(s, l.Shard)); err != nil {
		return nil, AsInputError(err)
	}
	return s, AsInputError(l.refuseSourceless(s)) // some sources depend on the link
}

// CheckFaults is Check for a scenario that is to run on other machines, whose
// environment this one may lack.
func CheckFaults(s *scenarios.Scenario, allowExpire bool) error {
	return New(Options{AllowExpire: allowExpire}).refuseFaults(s)
}
