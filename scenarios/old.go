package scenarios

func (s *Scenario) Ready() error                       { return s.CheckEnvironment() }
func (s *Scenario) Inputs() (map[string]string, error) { return s.InputDigests() }
func (d Document) WrittenSecret() (string, bool)       { return d.LiteralSecret() }
func (v Variant) ScalesWhole(path []string) bool       { return v.IsScaledInteger(path) }
