package catalog

// Changes are consecutive writes through one instance of the service. Each instance numbers its own from 1.
type Changes struct {
	Writer int64 `json:"writer"` // the instance's random name
	Last   int64 `json:"last"`   // the number of the last of them
	IDs    []ID  `json:"ids"`    // the products that were written, oldest first
}

// First is the number of the first of the changes.
func (c Changes) First() int64 { return c.Last - int64(len(c.IDs)) + 1 }

// Cursors say how far an instance has heard each writer: the number up to which it has missed no change.
type Cursors map[int64]int64
