package proctree

import (
	"testing"
	"time"
)

func TestEachTickIsCountedOnce(t *testing.T) {
	p := func(pid, parent int, cpu, reaped time.Duration) process {
		return process{pid: pid, parent: parent, cpu: cpu, reapedCPU: reaped}
	}
	reborn := process{pid: 2, parent: 1, started: 9, cpu: 4}
	for name, c := range map[string]struct {
		readings [][]process
		want     time.Duration
	}{
		"workers": {
			[][]process{{p(1, 0, 1, 0), p(2, 1, 10, 0)}, {p(1, 0, 1, 0), p(2, 1, 30, 0), p(3, 1, 5, 0)}}, 36,
		},
		"a child never seen":   {[][]process{{p(1, 0, 1, 0)}, {p(1, 0, 1, 20)}}, 21},
		"a child that ends":    {[][]process{{p(1, 0, 1, 0), p(2, 1, 10, 0)}, {p(1, 0, 1, 15)}}, 16},
		"reaped in the scan":   {[][]process{{p(1, 0, 1, 0), p(2, 1, 10, 0)}, {p(1, 0, 1, 0)}, {p(1, 0, 1, 15)}}, 16},
		"a whole branch ends":  {[][]process{{p(1, 0, 1, 0), p(2, 1, 10, 3), p(3, 2, 20, 0)}, {p(1, 0, 1, 40)}}, 41},
		"an orphan ends":       {[][]process{{p(1, 0, 1, 0), p(3, 0, 20, 0)}, {p(1, 0, 1, 5)}}, 26},
		"a pid is used again":  {[][]process{{p(1, 0, 1, 0), p(2, 1, 10, 0)}, {p(1, 0, 1, 10), reborn}}, 15},
		"the root is replaced": {[][]process{{p(1, 0, 50, 0)}, {}, {p(7, 0, 8, 0)}}, 58},
	} {
		var clock cpuCounter
		var before map[int]process
		for _, reading := range c.readings {
			now := map[int]process{}
			for _, p := range reading {
				now[p.pid] = p
			}
			clock.add(before, now)
			before = now
		}
		if clock.used != c.want {
			t.Errorf("%s: got %d, want %d", name, clock.used, c.want)
		}
	}
}
