package system

// For the tests that need the runner, which imports this package.
var (
	CountedBy     = countedBy
	ServerFigures = serverFigures
	Uncounted     = uncounted
)
