package chart

import (
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/format"
)

// maxOutlinedEvents is how many shaded events still get a line at each edge.
const maxOutlinedEvents = 20

func (panel Panel) hasData() bool {
	isData := func(s Series) bool { return s.Style != Dashed && s.visible() }
	return len(panel.Extra) > 0 || slices.ContainsFunc(panel.Series, isData)
}

func (panel Panel) draw(c *canvas, f frame, col Column) {
	right, bottom := f.left+f.width, f.top+f.height
	if !panel.hasData() {
		c.box(background, f.left, f.top, right, bottom)
		c.text(textStyle{size: 11, color: Grey, align: 0.5}, f.left+f.width/2, f.top+f.height/2, format.NoData)
		return
	}
	for _, e := range col.Events {
		if e.Until > e.From {
			c.box(Tint(e.color(), 0.1), f.xPos(e.From), f.top, f.xPos(e.Until), bottom)
		}
	}
	gridLine := draw.LineStyle{Color: gridColor, Width: 0.7}
	for _, tick := range f.y.Ticks {
		if f.y.holds(tick.Value) {
			c.line(gridLine, f.left, f.yPos(tick.Value), right, f.yPos(tick.Value))
		}
	}
	for _, tick := range f.x.Ticks {
		if x := f.xPos(tick.Value); f.x.holds(tick.Value) {
			c.line(draw.LineStyle{Color: Silver, Width: 0.7}, x, bottom, x, bottom+3)
		}
	}
	c.line(draw.LineStyle{Color: Silver, Width: 0.7}, f.left, bottom, right, bottom)
	panel.drawSeries(c, f, Area)
	for _, phase := range col.Phases {
		if x := f.xPos(phase.From); x > f.left {
			c.line(gridLine, x, f.top, x, bottom)
		}
	}
	for _, e := range col.Events {
		edge := draw.LineStyle{Color: Tint(e.color(), 0.7), Width: 0.7, Dashes: []vg.Length{2, 2}}
		for _, x := range slices.Compact([]vg.Length{f.xPos(e.From), f.xPos(max(e.From, e.Until))}) {
			if len(col.Events) <= maxOutlinedEvents || e.Until <= e.From {
				c.line(edge, x, f.top, x, bottom)
			}
		}
	}
	for _, style := range []Style{Faint, Broad, Dashed, Estimate, Thin, Line, Dots} {
		panel.drawSeries(c, f, style)
	}
	for _, extra := range panel.Extra {
		c.plot(f, extra)
	}
}

func (panel Panel) drawSeries(c *canvas, f frame, style Style) {
	series := slices.DeleteFunc(slices.Clone(panel.Series), func(s Series) bool { return s.Style != style })
	if style == Area {
		slices.Reverse(series)
	}
	for _, s := range series {
		for _, stretch := range s.stretches() {
			if style == Dots {
				c.plot(f, &plotter.Scatter{XYs: stretch, GlyphStyle: s.dot()})
				continue
			}
			line := plotter.Line{XYs: stretch, LineStyle: s.stroke()}
			if style == Area {
				line.FillColor, line.Width = s.Color, 0
			}
			c.polyline(f, line)
			if len(stretch) == 1 { // a lone point makes no line
				dot := draw.GlyphStyle{Color: line.Color, Radius: 0.5 + s.stroke().Width/2, Shape: draw.CircleGlyph{}}
				c.plot(f, &plotter.Scatter{XYs: stretch, GlyphStyle: dot})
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

func (s Series) dot() draw.GlyphStyle {
	return draw.GlyphStyle{Color: s.Color, Radius: 2, Shape: draw.CircleGlyph{}}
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
