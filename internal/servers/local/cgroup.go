package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/cachedrill/cachedrill/internal/servers/cgroup"
	"github.com/cachedrill/cachedrill/internal/servers/machine"
)

// removeCgroup is given a group's folder, and the file and text that lift its limit. A group can be
// removed only once its process is gone, and even dying takes processor time, so the limit goes first.
const removeCgroup = `[ -d "$1" ] || exit; echo "$3" >"$1/$2"
for _ in 1 2 3 4 5 6 7 8 9 10; do rmdir -- "$1" && exit; sleep 1; done`

// A Cgroup is a machine.Throttle that the kernel enforces. It is a new control group inside our own,
// so the server stays under whatever limits we are under. It is removed however we end.
type Cgroup struct {
	parent, group cgroup.Group
	remover       *watchdog
	member        *Process // nil until Limit
}

// NewCgroup makes an empty group that can take a limit of so many cores. It fails without the right to
// make one, and in version 2 if our own group does not already hand the cpu controller down.
func NewCgroup(cores float64) (*Cgroup, error) {
	parent, err := cgroup.Of(os.Getpid(), "cpu")
	if err != nil {
		return nil, err
	}
	c := &Cgroup{parent: parent, group: parent.Child("cachedrill-" + strings.ToLower(rand.Text()[:10]))}
	// The watchdog comes first, so that at no instant would a kill leave the group behind.
	file, text := c.group.NoLimit()
	c.remover, err = startWatchdog(removeCgroup, c.group.Dir, file, text)
	if err != nil {
		return nil, err
	}
	err = os.Mkdir(c.group.Dir, 0o755)
	if err == nil {
		err = cmp.Or(c.group.Limit(cores), c.group.Prioritize())
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making a cgroup: %w", err), c.remove())
	}
	return c, nil
}

// Limit implements machine.Throttle, for a child that Spawn started.
func (c *Cgroup) Limit(_ context.Context, child machine.Child, cores float64) error {
	if p := child.(*Process); p != c.member {
		if err := c.group.Add(p.Pid()); err != nil {
			return err
		}
		c.member = p
	}
	return c.group.Limit(cores)
}

// Lift implements machine.Throttle.
func (c *Cgroup) Lift(context.Context) error { return c.group.Lift() }

// Close implements machine.Throttle. The server goes back to our own group.
func (c *Cgroup) Close(context.Context) error {
	err := c.group.Lift()
	if c.member != nil && !machine.HasExited(c.member) {
		err = errors.Join(err, c.parent.Add(c.member.Pid()))
	}
	return errors.Join(err, c.remove())
}

func (c *Cgroup) remove() error {
	c.remover.pipe.Close()
	_ = c.remover.Wait() // whether the group is gone is what counts
	if _, err := os.Stat(c.group.Dir); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the cgroup %s could not be removed", c.group.Dir)
	}
	return nil
}
