// Package alarm makes Go's timers punctual to well under a millisecond, so that a driver wakes when a request is due.
package alarm
