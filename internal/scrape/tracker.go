package scrape

import (
	"maps"
	"time"

	"github.com/cachedrill/cachedrill/record"
)

// A tracker adds up the growth on one endpoint's pages. It follows each series
// separately, so that one which starts again is not hidden by the others' growth.
//
// Growth is never overstated. Where some may have been lost, the metric gets a
// break, and its growth across that break is a lower bound.
type tracker struct {
	metrics  map[record.Metric]*counter
	last     page
	lastRead time.Time // zero before the first page

	// Since the last page, a connection was refused, or a kept one was dropped.
	// They are the only signs of a restart that leaves the counters no lower, if
	// the page gives no start time.
	refused, dropped bool
	// plannedRestart says that we are restarting the service, and read this endpoint
	// up to the stop, so that nothing is lost if it starts from zero.
	plannedRestart bool
	// missedEnd says that the old process went on serving once it could not be read.
	missedEnd bool
	// processChanges counts the signs that the pages come from more than one process.
	processChanges int
}

// A counter is what has been seen of one metric.
type counter struct {
	values      map[string]float64 // the last of each series, also of those that have gone
	growth      float64
	breaks      int
	hasBaseline bool // values has been filled
	upToDate    bool // the last page gave it
	labelsSeen  bool // some series has had its name and labels
	nameSeen    bool // some page has had its name
}

// An origin says how a page follows the one before it.
type origin int

const (
	sameProcess    origin = iota
	newProcess            // it began since the last page, so all that it counted is new
	unknownProcess        // it may have a past of its own
)

// clockSkew is how far a service's clock may be behind ours.
const clockSkew = time.Second

// add takes in the next page, which was requested at the given time.
func (t *tracker) add(now page, at time.Time) {
	from := t.origin(now)
	cleanRestart := from == newProcess && t.plannedRestart && !t.missedEnd
	exact := from == sameProcess || cleanRestart
	if from == unknownProcess && !t.refused && !t.dropped {
		t.processChanges++
	}
	if from != sameProcess {
		t.plannedRestart, t.missedEnd = false, false
	}
	for metric, f := range now.families {
		c := t.metrics[metric]
		if !exact {
			c.breaks++
		}
		switch from {
		case newProcess:
			c.restart(f, now.otherProcess(t.last))
		case unknownProcess:
			c.hasBaseline, c.values = false, nil
		}
		if from == sameProcess && !t.lastRead.IsZero() && f.lostSeries(t.last.families[metric]) {
			c.breaks++
		}
		c.add(f)
	}
	t.last, t.lastRead = now, at
	t.refused, t.dropped = false, false
}

// origin goes by the pages' start times if they have them, and else by signs of a restart.
func (t *tracker) origin(now page) origin {
	switch {
	case t.lastRead.IsZero():
		return sameProcess
	case now.otherProcess(t.last):
		started := time.UnixMilli(int64(now.started * 1000))
		startedSinceLastPage := started.After(t.lastRead.Add(-clockSkew)) && now.started > t.last.started
		if t.plannedRestart || startedSinceLastPage {
			return newProcess
		}
		return unknownProcess
	case now.sameProcess(t.last):
		return sameProcess
	case t.plannedRestart && (t.refused || t.dropped || now.wentBack(t.last)):
		return newProcess
	case t.refused && now.wentBack(t.last):
		return newProcess
	case t.refused, t.dropped, t.allFell(now):
		return unknownProcess
	}
	return sameProcess
}

// allFell reports whether some series fell, and none that had counted anything
// kept its value or grew. If one did, the process is the same and a series was reset.
func (t *tracker) allFell(now page) bool {
	fell := false
	for metric, f := range now.families {
		for labels, was := range t.last.families[metric].series {
			value, present := f.series[labels]
			if present && was > 0 && value >= was {
				return false
			}
			fell = fell || present && value < was
		}
	}
	return fell
}

// restart forgets the old process's values. Some services keep their counters
// across a restart, so unless something proves that these began again, only the
// growth beyond the old values is certain.
func (c *counter) restart(f *family, proven bool) {
	counted := false
	for labels, was := range c.values {
		counted = counted || was > 0
		proven = proven || f.series[labels] < was
	}
	if counted && !proven {
		c.breaks++
		return
	}
	c.hasBaseline, c.values = true, nil
}

func (c *counter) add(f *family) {
	c.nameSeen = c.nameSeen || f.nameSeen
	c.labelsSeen = c.labelsSeen || len(f.series) > 0
	// A counter that is missing from a process which had it says nothing of its growth.
	vanished := len(f.series) == 0 && len(c.values) > 0
	c.upToDate = !f.malformed && !vanished
	if !c.upToDate {
		return
	}
	if c.values == nil {
		c.values = map[string]float64{}
	}
	if c.hasBaseline {
		for labels, value := range f.series {
			was := c.values[labels] // a series appears with its first increment, from 0
			if value < was {
				c.breaks++
				was = 0
			}
			c.growth += value - was
		}
	}
	maps.Copy(c.values, f.series)
	c.hasBaseline = true
}

// lostSeries reports whether any series has gone, as those of a worker that ended
// do. What it counted last went with it.
func (f *family) lostSeries(before *family) bool {
	if f.malformed {
		return false
	}
	for labels := range before.series {
		if _, present := f.series[labels]; !present {
			return true
		}
	}
	return false
}
