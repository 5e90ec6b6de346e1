// Package podlog carries a raw record through a container's log, so that shards
// need no shared volume. The record is compressed and cut into numbered lines:
//
//	cachedrill-record 1 BASE64
//	cachedrill-record 2 BASE64
//	cachedrill-record 3 end:SHA256
package podlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/cachedrill/cachedrill/record"
)

const (
	// Limit is the size at which a kubelet rotates a log by default. Only the
	// newest file can be fetched, so a longer log may lose its beginning.
	Limit = 10 << 20

	linePrefix = "cachedrill-record "
	endPrefix  = "end:"
	// chunkSize keeps a line under 4 KiB, which a pipe takes in one piece.
	chunkSize = 3000
)

// Size estimates the bytes of log that one interval of a stream of so many
// requests takes. It is fitted to BenchmarkLogSize: a histogram grows with the
// buckets in use, and those with the logarithm of its count.
func Size(requests float64) float64 {
	return 100 + 2600*math.Log1p(requests/1000)
}

// Pack writes the raw record in dir as log lines. It writes one of any size,
// since a cluster may allow more than Limit and there is no other copy.
func Pack(w io.Writer, dir string) error {
	packed, err := compress(filepath.Join(dir, record.File))
	if err != nil {
		return fmt.Errorf("pack the record: %w", err)
	}
	number := 1
	for part := range slices.Chunk(packed, chunkSize) {
		if _, err := fmt.Fprintf(w, "%s%d %s\n", linePrefix, number, base64.StdEncoding.EncodeToString(part)); err != nil {
			return err
		}
		number++
	}
	_, err = fmt.Fprintf(w, "%s%d %s%x\n", linePrefix, number, endPrefix, sha256.Sum256(packed))
	return err
}

func compress(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(w, file); err != nil {
		return nil, err
	}
	err = w.Close()
	return packed.Bytes(), err
}
