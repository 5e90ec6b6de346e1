package resp

// An editor makes the bytes to forward from the chunks of one direction. While nothing is altered, that
// is the chunk itself, and nothing is copied.
//
// At any point it is passing bytes on, holding them back until it is known whether they are to be
// replaced, or dropping them. Holding and dropping carry on from one chunk to the next.
type editor struct {
	cursor
	mode   editMode
	from   int    // chunk[:from] has been dealt with
	edited bool   // out is to be forwarded, and not the chunk
	out    []byte // what chunk[:from] has become

	heldFrom int    // where in the chunk the held bytes begin
	held     []byte // those from earlier chunks
	limit    int    // beyond this many, they are passed on after all
}

type editMode uint8

const (
	passing editMode = iota
	holding
	dropping
)

// maxIdleBuffer is the largest buffer that a connection keeps for its next use.
const maxIdleBuffer = 128 << 10

func (e *editor) begin(chunk []byte) {
	e.cursor, e.from, e.heldFrom, e.edited = cursor{chunk: chunk}, 0, 0, false
	e.out = emptied(e.out)
}

func emptied(buffer []byte) []byte {
	if cap(buffer) > maxIdleBuffer {
		return nil
	}
	return buffer[:0]
}

// hold keeps back the bytes from the cursor on, until release, cut or drop.
func (e *editor) hold(limit int) {
	e.release()
	e.mode, e.heldFrom, e.limit = holding, e.at, limit
}

// isHolding is false once the limit is passed, wherever the chunks happened to end.
func (e *editor) isHolding() bool {
	return e.mode == holding && len(e.held)+e.at-e.heldFrom <= e.limit
}

// release passes on any held bytes as they are.
func (e *editor) release() {
	if e.mode != holding {
		return
	}
	e.mode = passing
	if len(e.held) > 0 { // so the hold began before this chunk, and out is empty
		e.out, e.edited = append(e.out, e.held...), true
		e.held = emptied(e.held)
	}
}

// cut takes the held bytes out of the stream. They are valid until the editor next holds any.
func (e *editor) cut() []byte {
	e.copyUpTo(e.heldFrom)
	taken := e.chunk[e.heldFrom:e.at]
	if len(e.held) > 0 {
		taken = append(e.held, taken...)
		e.held = emptied(taken)
	}
	e.mode, e.from = passing, e.at
	return taken
}

// drop discards any held bytes, and all from the cursor on, until resume.
func (e *editor) drop() {
	if e.mode == holding {
		e.cut()
	}
	e.copyUpTo(e.at)
	e.mode = dropping
}

// resume passes on the bytes from the cursor on.
func (e *editor) resume() {
	e.release()
	if e.mode == dropping {
		e.mode, e.from, e.edited = passing, e.at, true
	}
}

// insert adds bytes at the cursor. It follows cut, or the resume that ended a drop.
func (e *editor) insert(b []byte) { e.out = append(e.out, b...) }

func (e *editor) copyUpTo(end int) {
	e.out = append(e.out, e.chunk[e.from:end]...)
	e.from, e.edited = end, true
}

// finish returns the bytes to forward for the whole chunk.
func (e *editor) finish() []byte {
	e.at = len(e.chunk)
	if !e.isHolding() {
		e.release()
	}
	end := e.at
	switch e.mode {
	case dropping:
		return e.out
	case holding:
		end = e.heldFrom
		e.held = append(e.held, e.chunk[end:]...)
	}
	if !e.edited {
		return e.chunk[:end]
	}
	e.copyUpTo(end)
	return e.out
}
