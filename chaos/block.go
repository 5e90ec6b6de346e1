package chaos

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"time"
)

// Block runs KEYS * on a node, which serves nobody else meanwhile: once, or
// again and again for as long as the step's `for`.
type Block struct {
	Every time.Duration `yaml:"every" max:"1h" doc:"The time from one KEYS * to the next. Without this they run back to back."`
}

var _ fault = (*Block)(nil)

func (*Block) describe(subject string) traits {
	return traits{label: "KEYS * on " + subject, needs: needsProcess}
}

func (b *Block) apply(ctx context.Context, s scene) (lift, error) {
	n, err := s.ownNode(ctx)
	if err != nil {
		return nil, err
	}
	for {
		next := time.Now().Add(b.Every)
		if err := listKeys(ctx, n.Client.Options().Addr); err != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("running KEYS * on %s: %w", n.Name, err)
		}
		if !next.Before(s.end) {
			sleepUntil(ctx, s.end)
			return nil, ctx.Err()
		}
		if !sleepUntil(ctx, next) || time.Now().After(s.end) {
			return nil, ctx.Err()
		}
	}
}

// listKeys reads only the first line of the reply, which comes once Redis has
// built all of it. Parsing the rest would load the harness, not Redis.
func listKeys(ctx context.Context, addr string) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write([]byte("KEYS *\r\n")); err != nil {
		return err
	}
	line, _, err := bufio.NewReader(conn).ReadLine()
	if err == nil && !bytes.HasPrefix(line, []byte("*")) {
		return fmt.Errorf("the reply was %q", line)
	}
	return err
}
