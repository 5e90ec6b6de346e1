package resp

// Faults are the faults in force on one proxy that alter commands. The zero value has none.
type Faults struct{}
