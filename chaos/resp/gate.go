package resp

// A Gate can keep a command that stores a value, such as SET, from reaching Redis. Whatever follows on the same
// connection waits with it, as behind a packet that is late.
type Gate struct {
	// Hold is given the command's key. It returns nil to let the command pass, or else a function that returns
	// when it may.
	Hold func(key []byte) (wait func())
}

// AddGate is like AddMiss.
func (f *Faults) AddGate(g *Gate) (undo func()) {
	f.change(func(a *activeFaults) { a.gates = append(a.gates, g) })
	return func() { f.change(func(a *activeFaults) { a.gates = without(a.gates, g) }) }
}

// askGates is given each key of the command that is being read. Once a chunk is held they are not asked about the
// rest of it, so that a pipeline or an MSET counts as one arrival.
func (r *requestState) askGates(key []byte) {
	verb := r.command.spec.verb
	if verb < verbSet || verb > verbSetFields || len(r.waits) > 0 {
		return
	}
	for _, gate := range r.faults.gates {
		if wait := gate.Hold(key); wait != nil {
			r.waits = append(r.waits, wait)
		}
	}
}
