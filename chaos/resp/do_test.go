package resp

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
)

func TestDo(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	const value = "two\r\nlines"
	for _, c := range []struct {
		command []string
		want    string
	}{
		{[]string{"SET", "a key", value}, "OK"},
		{[]string{"GET", "a key"}, value},
		{[]string{"KEYS", "*"}, "1"},
	} {
		if got, err := Do(t.Context(), addr, c.command...); got != c.want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", c.command, got, err, c.want)
		}
	}
	if _, err := Do(t.Context(), addr, "NONSENSE"); !errors.As(err, new(Error)) {
		t.Errorf("an unknown command gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Do(ctx, addr, "BLPOP", "empty", "0"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a command with no answer gave %v", err)
	}
}
