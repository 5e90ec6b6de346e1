// Package chaos plays a timeline of faults against a cache, its database and
// the service in front of them, and records when each really ran.
//
// A scenario lists Steps. Before any load, Step.CheckSupported refuses one that the
// run's Abilities do not allow. Timeline.Play then applies each to the Targets: the
// service, and a Node for each server. Network faults act on a node's proxy (see
// package proxy), and server faults on its Process.
//
// To add a fault, write one file like bandwidth.go, and add one line to Kinds.
package chaos
