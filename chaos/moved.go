package chaos

// AsInputError is CheckSupported, until its users have followed.
func (s Step) AsInputError(can Abilities) error { return s.CheckSupported(can) }
