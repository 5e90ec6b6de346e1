// Package scenarios holds the built-in scenarios, and reads and checks any.
//
// A scenario passes through two types:
//
//   - A [Document] is the YAML as written, from [Open] or [Parse], with any
//     --set applied. Only its syntax has been checked.
//   - A [Scenario] is what [Document.Resolve] makes of it. Each [Variant] is
//     merged over the top-level settings, decoded, scaled and checked.
//
// [Common] and [Setup] declare the top-level keys of the file. Most sections are
// declared by the package that acts on them, such as loadgen for traffic and
// chaos for faults. Package internal/settings decodes them all from their tags.
//
// Resolve reads nothing but the document. [Scenario.CheckEnvironment] checks the
// files and variables that it names, and whether a fault can be injected on this
// machine is decided later, by whoever runs the scenario.
package scenarios
