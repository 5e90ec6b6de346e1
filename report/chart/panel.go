package chart

import (
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/format"
)

func (panel Panel) hasData() bool {
	return len(panel.Extra) > 0 || slices.ContainsFunc(panel.Series, func(s Series) bool { return s.Style != Dashed && s.visible() })
}

func (panel Panel) draw(p *pen, f frame, c Column) {
	right, bottom := f.left+f.width, f.top+f.height
	if !panel.hasData() {
		p.box(paper, f.left, f.top, right, bottom)
		p.text(lettering{size: 11, color: Grey, align: 0.5}, f.left+f.width/2, f.top+f.height/2, format.NoData)
		return
	}
	for _, e := range c.Events {
		if e.Until > e.From {
			p.box(Tint(e.color(), 0.1), f.across(e.From), f.top, f.across(e.Until), bottom)
		}
	}
	hair := draw.LineStyle{Color: rule, Width: 0.7}
	for _, tick := range f.y.Ticks {
		if f.y.holds(tick.Value) {
			p.line(hair, f.left, f.down(tick.Value), right, f.down(tick.Value))
		}
	}
	for _, tick := range f.x.Ticks {
		if x := f.across(tick.Value); f.x.holds(tick.Value) {
			p.line(draw.LineStyle{Color: Silver, Width: 0.7}, x, bottom, x, bottom+3)
		}
	}
	p.line(draw.LineStyle{Color: Silver, Width: 0.7}, f.left, bottom, right, bottom)
	panel.drawSeries(p, f, Area)
	for _, phase := range c.Phases {
		if x := f.across(phase.From); x > f.left {
			p.line(hair, x, f.top, x, bottom)
		}
	}
	for _, e := range c.Events {
		edge := draw.LineStyle{Color: Tint(e.color(), 0.7), Width: 0.7, Dashes: []vg.Length{2, 2}}
		for _, x := range slices.Compact([]vg.Length{f.across(e.From), f.across(max(e.From, e.Until))}) {
			if len(c.Events) <= 20 || e.Until <= e.From {
				p.line(edge, x, f.top, x, bottom)
			}
		}
	}
	for _, style := range []Style{Faint, Broad, Dashed, Estimate, Thin, Line, Dotted} {
		panel.drawSeries(p, f, style)
	}
	for _, extra := range panel.Extra {
		p.plot(f, extra)
	}
}

func (panel Panel) drawSeries(p *pen, f frame, style Style) {
	series := slices.Clone(panel.Series)
	if style == Area {
		slices.Reverse(series)
	}
	for _, s := range series {
		if s.Style != style {
			continue
		}
		for _, stretch := range s.stretches() {
			line := plotter.Line{XYs: stretch, LineStyle: s.stroke()}
			if style == Area {
				line.FillColor, line.Width = s.Color, 0
			}
			p.trace(f, line)
			if style == Dotted || len(stretch) == 1 {
				dot := draw.GlyphStyle{Color: line.Color, Radius: 0.5 + s.stroke().Width/2, Shape: draw.CircleGlyph{}}
				if style == Dotted {
					dot.Radius *= 2
				}
				p.plot(f, &plotter.Scatter{XYs: stretch, GlyphStyle: dot})
			}
		}
	}
}

func (s Series) stroke() draw.LineStyle {
	switch s.Style {
	case Thin:
		return draw.LineStyle{Color: s.Color, Width: 1}
	case Broad:
		return draw.LineStyle{Color: Tint(s.Color, 0.45), Width: 4.5}
	case Faint:
		return draw.LineStyle{Color: Tint(s.Color, 0.35), Width: 0.8}
	case Estimate:
		return draw.LineStyle{Color: s.Color, Width: 1.3, Dashes: []vg.Length{2, 2}}
	case Dashed:
		return draw.LineStyle{Color: s.Color, Width: 1, Dashes: []vg.Length{5, 3}}
	}
	return draw.LineStyle{Color: s.Color, Width: 1.7}
}

func drawable(p plotter.XY) bool { return finite(p.X) && finite(p.Y) }

func (s Series) visible() bool { return slices.ContainsFunc(s.Points, drawable) }

// stretches splits the series at its gaps, which gonum refuses.
func (s Series) stretches() (all []plotter.XYs) {
	start := 0
	for i := 0; i <= len(s.Points); i++ {
		if i == len(s.Points) || !drawable(s.Points[i]) {
			if i > start {
				all = append(all, s.Points[start:i])
			}
			start = i + 1
		}
	}
	return all
}
