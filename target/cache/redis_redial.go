package cache

import (
	"context"
	"net"

	"github.com/redis/go-redis/v9"
)

// redialHook hides failed dials from go-redis's pool, which after enough of
// them stops dialling and probes once a second, so that Redis would stay out
// of use for up to a second after its return. The command still fails at once.
type redialHook struct{}

func (redialHook) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			unused, _ := net.Pipe()
			conn = failedConn{unused, err}
		}
		return conn, nil
	}
}

func (redialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (redialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// A failedConn reports its dial's error when it is used.
type failedConn struct {
	net.Conn
	err error
}

func (c failedConn) Read([]byte) (int, error)  { return 0, c.err }
func (c failedConn) Write([]byte) (int, error) { return 0, c.err }
