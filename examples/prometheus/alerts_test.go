package prometheus_test

import (
	"os/exec"
	"testing"

	"github.com/cachedrill/cachedrill/internal/testenv"
)

func TestAlertRules(t *testing.T) {
	testenv.Need(t, "promtool")
	out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "alerts_test.yml").CombinedOutput()
	if err != nil {
		t.Fatalf("promtool: %v\n%s", err, out)
	}
}
