package servers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/cachedrill/cachedrill/internal/servers/spec"
)

func TestFormationEndsWhenANodeDies(t *testing.T) {
	t.Parallel()
	b := &builder{Redis: newRedis(t, spec.Local, "topology: single")}
	check(t, b.servers[0].Child().Signal(t.Context(), syscall.SIGKILL))
	err := b.awaitFormation(t.Context(), func(context.Context) error { return errors.New("not yet") })
	if !strings.Contains(fmt.Sprint(err), "server died") {
		t.Errorf("got %v", err)
	}
}
