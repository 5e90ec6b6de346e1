package chart

import (
	"image/color"
	"math"
	"sync"

	"github.com/go-text/typesetting/fontscan"
	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cachedrill/cachedrill/internal/format"
)

// A pen draws with y running down from the top, as a page is laid out.
type pen struct {
	canvas draw.Canvas
	raster bool // text is drawn with our fonts, not the viewer's
	fonts  func() *fontscan.FontMap
}

func newPen(canvas draw.Canvas, raster bool) *pen {
	return &pen{canvas: canvas, raster: raster, fonts: sync.OnceValue(systemFonts)}
}

// A lettering is a way to set text.
type lettering struct {
	size  vg.Length
	bold  bool
	color color.Color
	align float64 // the share of the text that lies left of x
}

func (l lettering) face() font.Face {
	f := font.Font{Typeface: "Liberation", Variant: "Sans"}
	if l.bold {
		f.Weight = xfont.WeightBold
	}
	return font.DefaultCache.Lookup(f, l.size)
}

// width takes a wide character as a square, whichever font will draw it.
func (l lettering) width(s string) (w vg.Length) {
	face := l.face()
	for _, part := range scripts(s) {
		if part.wide {
			w += l.size
		} else {
			w += face.Width(part.text)
		}
	}
	return w
}

// fit shortens s to the room.
func (l lettering) fit(s string, room vg.Length) string {
	s = format.Plain(s)
	short := s
	for columns := min(format.Width(s), int(4*room/l.size)); l.width(short) > room; columns-- {
		if columns < 4 {
			return ""
		}
		short = format.Shorten(s, columns)
	}
	return short
}

// text sets s with its middle at y, and returns its width.
func (p *pen) text(l lettering, x, y vg.Length, s string) vg.Length {
	width := l.width(s)
	at := p.point(x-width*vg.Length(l.align), y+l.size*0.35)
	p.canvas.SetColor(l.color)
	if !p.raster {
		p.canvas.FillString(l.face(), at, s)
		return width
	}
	for _, part := range scripts(s) {
		if part.wide {
			p.wideGlyph([]rune(part.text)[0], at, l.size)
		} else {
			p.canvas.FillString(l.face(), at, part.text)
		}
		at.X += l.width(part.text)
	}
	return width
}

func (p *pen) point(x, y vg.Length) vg.Point { return vg.Point{X: x, Y: p.canvas.Max.Y - y} }

func (p *pen) box(c color.Color, left, top, right, bottom vg.Length) {
	p.canvas.FillPolygon(c, []vg.Point{p.point(left, top), p.point(right, top), p.point(right, bottom), p.point(left, bottom)})
}

func (p *pen) line(style draw.LineStyle, x0, y0, x1, y1 vg.Length) {
	p.canvas.StrokeLines(style, []vg.Point{p.point(x0, y0), p.point(x1, y1)})
}

// A frame is the place of one panel.
type frame struct {
	left, top, width, height vg.Length
	x, y                     Axis
}

func (f frame) across(v float64) vg.Length { return f.left + f.width*vg.Length(f.x.Normalize(0, 0, v)) }

func (f frame) down(v float64) vg.Length {
	return f.top + f.height*vg.Length(1-f.y.Normalize(0, 0, v))
}

// trace plots a solid zigzag in overlapping parts, since the rasterizer's time
// grows with the square of a path's crossings of a row.
func (p *pen) trace(f frame, line plotter.Line) {
	const mostTravel = 1000 // up and down in one part; a calm line stays whole
	points, first, travel := line.XYs, 0, 0.0
	for i := 1; i < len(points)-1 && p.raster && line.FillColor == nil && line.Dashes == nil; i++ {
		if travel += math.Abs(float64(f.down(points[i].Y) - f.down(points[i-1].Y))); travel > mostTravel {
			line.XYs, first, travel = points[first:i+1], i-1, 0
			p.plot(f, &line)
		}
	}
	line.XYs = points[first:]
	p.plot(f, &line)
}

// plot hands the frame to a gonum plotter.
func (p *pen) plot(f frame, plotter plot.Plotter) {
	axes := plot.New()
	axes.X.Min, axes.X.Max, axes.X.Scale = f.x.Min, f.x.Max, f.x
	axes.Y.Min, axes.Y.Max, axes.Y.Scale = f.y.Min, f.y.Max, f.y
	area := vg.Rectangle{Min: p.point(f.left, f.top+f.height), Max: p.point(f.left+f.width, f.top)}
	plotter.Plot(draw.Canvas{Canvas: p.canvas.Canvas, Rectangle: area}, axes)
}
