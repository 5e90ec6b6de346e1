package podlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cachedrill/cachedrill/record"
)

const (
	maxLine   = 16 << 20
	maxPacked = 256 << 20
	maxRecord = 2 << 30
)

// ErrUnfinished says that a log ends before its record does, as a killed shard's will.
var ErrUnfinished = errors.New("the shard did not finish")

// Unpack finds one packed record in a log and writes it to dir, which must be
// new or empty. Other lines, and prefixes such as time stamps, are ignored.
// Nothing is written unless the record is whole.
func Unpack(r io.Reader, dir string) error {
	if err := record.Vacant(dir); err != nil {
		return err
	}
	// PowerShell saves a command's output as UTF-16.
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLine)
	var g gathering
	for line := 1; scanner.Scan(); line++ {
		if err := g.add(scanner.Text()); err != nil {
			return fmt.Errorf("line %d of the log: %w", line, err)
		}
	}
	switch {
	case scanner.Err() != nil:
		return fmt.Errorf("read the log: %w", scanner.Err())
	case g.parts == 0:
		return fmt.Errorf("%w: its log holds no record; it is still running, was killed, failed to start or lacks --print-record", ErrUnfinished)
	case !g.whole:
		return fmt.Errorf("%w: its record is cut off after part %d; it was killed while printing, or the log was fetched too early", ErrUnfinished, g.parts)
	}
	return expand(g.packed, dir)
}

// A gathering is the parts of a record read so far.
type gathering struct {
	packed []byte
	parts  int
	whole  bool
}

func (g *gathering) add(line string) error {
	_, line, _ = strings.Cut(line, mark)
	digits, body, _ := strings.Cut(strings.TrimSpace(line), " ")
	number, err := strconv.Atoi(digits)
	switch ours := err == nil && number > 0; {
	case !ours:
		return nil
	case g.whole || number <= g.parts:
		return errors.New("a second record begins; save each pod's log on its own")
	case g.parts == 0 && number > 1:
		return fmt.Errorf("the record's first %d parts are missing: fetch the log with --tail=-1; "+
			"if the kubelet rotated it (at %d MiB by default), use a longer interval", number-1, Limit>>20)
	case number > g.parts+1:
		return fmt.Errorf("part %d of the record is missing", g.parts+1)
	}
	g.parts++
	if sum, last := strings.CutPrefix(body, end); last {
		if g.whole = sum == fmt.Sprintf("%x", sha256.Sum256(g.packed)); !g.whole {
			return errors.New("the record is damaged or cut off: its checksum does not match")
		}
		return nil
	}
	if g.packed, err = base64.StdEncoding.AppendDecode(g.packed, []byte(body)); err != nil {
		return fmt.Errorf("part %d of the record is damaged or cut off: %w", number, err)
	}
	if len(g.packed) > maxPacked {
		return fmt.Errorf("the packed record is over %d MiB", maxPacked>>20)
	}
	return nil
}

func expand(packed []byte, dir string) error {
	r, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, record.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(r, maxRecord+1))
	if n > maxRecord {
		err = fmt.Errorf("it is over %d GiB", maxRecord>>30)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("unpack the record: %w", errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}
