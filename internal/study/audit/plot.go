package audit

import (
	"slices"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/finding"
)

// maxPoints keeps audit.json and the page small.
const maxPoints = 300

// A timePlot is a plot against the time since an experiment began.
type timePlot struct {
	finding.Plot
	began time.Time
}

func newTimePlot(title string, y finding.PlotUnit, began time.Time) *timePlot {
	return &timePlot{Plot: finding.Plot{Title: title, XLabel: "Time", X: finding.InSeconds, Y: y}, began: began}
}

func (p *timePlot) x(t time.Time) float64 { return max(t.Sub(p.began).Seconds(), 0) }

func (p *timePlot) addSeries(s finding.Series) {
	if len(s.Points) > 0 {
		s.Points = thinned(s.Points)
		p.Series = append(p.Series, s)
	}
}

// addLatencies adds a dot for each request, at the instant when it was sent.
func (p *timePlot) addLatencies(name string, harmful bool, all answers) {
	s := finding.Series{Name: name, Harmful: harmful}
	for _, a := range all {
		s.Points = append(s.Points, finding.PlotPoint{X: p.x(a.sent), Y: a.Latency.Seconds()})
	}
	p.addSeries(s)
}

// addRunningCount adds a line that steps up at each instant, and goes on until a later one.
func (p *timePlot) addRunningCount(name string, harmful bool, instants []time.Time, until time.Time) {
	s := finding.Series{Name: name, Harmful: harmful, Steps: true, Points: []finding.PlotPoint{{}}}
	for i, t := range slices.SortedFunc(slices.Values(instants), time.Time.Compare) {
		s.Points = append(s.Points, finding.PlotPoint{X: p.x(t), Y: float64(i + 1)})
	}
	last := s.Points[len(s.Points)-1]
	const margin = 1.08 // so that the last step can be seen
	s.Points = append(s.Points, finding.PlotPoint{X: margin * max(last.X, p.x(until)), Y: last.Y})
	p.addSeries(s)
}

// addEvent marks a stretch of time, or an instant if both ends are the same.
func (p *timePlot) addEvent(label string, from, until time.Time) {
	p.Events = append(p.Events, finding.Event{Label: label, From: p.x(from), Until: p.x(until)})
}

// thinned keeps evenly spaced points, the first and the last among them.
func thinned(points []finding.PlotPoint) []finding.PlotPoint {
	if len(points) <= maxPoints {
		return points
	}
	kept := make([]finding.PlotPoint, maxPoints)
	for i := range kept {
		kept[i] = points[i*(len(points)-1)/(maxPoints-1)]
	}
	return kept
}

func instantsOf[T answer | query | keyEvent](all []T, instant func(T) time.Time) []time.Time {
	instants := make([]time.Time, len(all))
	for i, one := range all {
		instants[i] = instant(one)
	}
	return instants
}

func (all answers) sentAt() []time.Time {
	return instantsOf(all, func(a answer) time.Time { return a.sent })
}

// end is when the last request ended.
func (all answers) end() time.Time {
	return slices.MaxFunc(instantsOf(all, answer.ended), time.Time.Compare)
}

func queryInstants(all []query) []time.Time {
	return instantsOf(all, func(q query) time.Time { return q.sent })
}

func eventInstants(all []keyEvent) []time.Time {
	return instantsOf(all, func(e keyEvent) time.Time { return e.at })
}
