// Package secret is the one place that expands ${NAME} and hides values.
//
// A scenario names a secret as ${NAME}, and the value comes from the environment.
// [Expand] puts the value in, just before it is used. Three things keep it from
// coming out again:
//
//   - A [Set] knows values, and takes them out of whatever a program or a library
//     says, even if they are cut or encoded. An [OutputFilter] does so for the
//     output of a user's program.
//   - [Redact] is for a secret that a user wrote out in place of a ${NAME}. It
//     knows no values, only the usual forms, such as user:password@host.
//   - [OmitFromScenario] does not guess. It leaves out of a record every argument,
//     environment value and body.
package secret
