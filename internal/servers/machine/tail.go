package machine

import (
	"strings"
	"sync"

	"github.com/cachedrill/cachedrill/internal/secret"
)

// A Tail is a writer that keeps the end of a program's output.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *Tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-secret.TailSize):]
	return len(b), nil
}

// All returns the last secret.TailSize bytes.
func (t *Tail) All() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// String returns the last few lines.
func (t *Tail) String() string { return lastLines(t.All(), 10) }

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
