// Package proctree measures the processor time and memory of a process together
// with all that it starts, such as a service's forked workers.
//
// Each [Tree.Read] lists the machine's processes, picks out the members of the
// tree, and hands them to a cpuCounter and a memoryGauge. Linux is read from
// /proc; elsewhere gopsutil gives less, and [Usage] says what is unknown.
package proctree

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A process is one reading of one process.
type process struct {
	pid, parent, group int
	started            uint64 // tells apart two processes that had the same pid
	name               string
	cpu                time.Duration
	// reapedCPU is the processor time of the children that it has waited for.
	reapedCPU time.Duration
	// discardsChildren says that the kernel forgets its children as they end,
	// and their processor time with them.
	discardsChildren bool
	resident         int64 // bytes, shared pages included
}

// A Tree follows a process, its descendants, and the orphans that stay in its
// process group. It is safe for concurrent use.
type Tree struct {
	mu      sync.Mutex
	members map[int]process
	// outsiders are the pids known not to be members. They are not read again,
	// which keeps a reading cheap on a busy machine.
	outsiders map[int]bool
	root      int
	cpu       cpuCounter
	memory    memoryGauge
}

// Usage is one reading of a Tree.
type Usage struct {
	// CPU is the processor time used so far, also under earlier roots. CPUBreaks
	// says how often some of it may have been lost.
	CPU       time.Duration
	CPUBreaks int
	// Memory is the resident bytes, with shared pages counted once.
	Memory      int64
	MemoryKnown bool
}

// Read measures the tree under root, whose pid changes at a restart. While
// there is no such process, the tree uses nothing.
func (t *Tree) Read(root int) (Usage, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if root <= 0 {
		root = t.root // it is being stopped, which may take a while
	}
	members, err := t.scan(root)
	if err != nil {
		return Usage{}, err
	}
	t.cpu.add(t.members, members)
	t.root, t.members = root, members
	usage := Usage{CPU: t.cpu.used, CPUBreaks: t.cpu.breaks}
	usage.Memory, usage.MemoryKnown = t.memory.read(members)
	return usage, nil
}

// scan reads the members, old and new.
func (t *Tree) scan(root int) (map[int]process, error) {
	pids, err := listProcesses()
	if err != nil {
		return nil, err
	}
	if root != t.root {
		t.outsiders = nil // the new root may have been taken for one
	}
	candidates, outsiders := map[int]process{}, map[int]bool{}
	for _, pid := range pids {
		if t.outsiders[pid] {
			outsiders[pid] = true
		} else if p, ok := readProcess(pid); ok {
			candidates[pid] = p
		}
	}

	members := map[int]process{}
	for grown := true; grown; {
		grown = false
		for pid, p := range candidates {
			if pid == root || t.belongs(p, members, root) {
				members[pid], grown = p, true
				delete(candidates, pid)
			}
		}
	}
	for pid := range candidates {
		outsiders[pid] = true
	}
	t.outsiders = outsiders
	return members, nil
}

func (t *Tree) belongs(p process, members map[int]process, root int) bool {
	if survives(p, t.members) {
		return true
	}
	if _, ok := members[p.parent]; ok {
		return true
	}
	// An orphan is known by its process group, if that was made for the root and is
	// not our own. A child of ours in that group is its watchdog, not a member.
	rootProcess, ok := members[root]
	inRootsGroup := ok && p.group == rootProcess.group && p.group != syscall.Getpgrp()
	return inRootsGroup && p.parent != os.Getpid()
}

// Names lists the programs in the tree at the last reading.
func (t *Tree) Names() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.members {
		names = append(names, p.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DiscardsChildren reports whether a member has ever ignored SIGCHLD. Children
// that come and go between two readings then leave no trace of their work.
func (t *Tree) DiscardsChildren() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cpu.discards
}
