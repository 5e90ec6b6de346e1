package chart

import (
	"image/color"
	"math"
	"sync"

	"github.com/go-text/typesetting/fontscan"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A canvas draws with y running down from the top, as a page is laid out.
type canvas struct {
	target draw.Canvas
	raster bool // text is drawn with our fonts, not the viewer's
	fonts  func() *fontscan.FontMap
}

func newCanvas(target draw.Canvas, raster bool) *canvas {
	return &canvas{target: target, raster: raster, fonts: sync.OnceValue(systemFonts)}
}

func (c *canvas) point(x, y vg.Length) vg.Point { return vg.Point{X: x, Y: c.target.Max.Y - y} }

func (c *canvas) box(fill color.Color, left, top, right, bottom vg.Length) {
	corners := []vg.Point{c.point(left, top), c.point(right, top), c.point(right, bottom), c.point(left, bottom)}
	c.target.FillPolygon(fill, corners)
}

func (c *canvas) line(style draw.LineStyle, x0, y0, x1, y1 vg.Length) {
	c.target.StrokeLines(style, []vg.Point{c.point(x0, y0), c.point(x1, y1)})
}

func (c *canvas) dot(style draw.GlyphStyle, x, y vg.Length) {
	c.target.DrawGlyphNoClip(style, c.point(x, y))
}

// A frame is the place of one panel. xPos and yPos find a value in it.
type frame struct {
	left, top, width, height vg.Length
	x, y                     Axis
}

func (f frame) xPos(v float64) vg.Length { return f.left + f.width*vg.Length(f.x.Normalize(0, 0, v)) }

func (f frame) yPos(v float64) vg.Length {
	return f.top + f.height*vg.Length(1-f.y.Normalize(0, 0, v))
}

// polyline plots a line. The rasterizer's time grows with the square of how often a path crosses a row of pixels, so
// a solid zigzag is plotted in parts. They overlap by a segment, which hides the joints. A calm line stays whole.
func (c *canvas) polyline(f frame, line plotter.Line) {
	const maxTravel = 1000 // points, up and down, in one part
	canSplit := c.raster && line.FillColor == nil && line.Dashes == nil
	points, first, travel := line.XYs, 0, 0.0
	for i := 1; canSplit && i < len(points)-1; i++ {
		travel += math.Abs(float64(f.yPos(points[i].Y) - f.yPos(points[i-1].Y)))
		if travel > maxTravel {
			line.XYs = points[first : i+1]
			c.plot(f, &line)
			first, travel = i-1, 0
		}
	}
	line.XYs = points[first:]
	c.plot(f, &line)
}

// plot hands the frame to a gonum plotter.
func (c *canvas) plot(f frame, plotter plot.Plotter) {
	axes := plot.New()
	axes.X.Min, axes.X.Max, axes.X.Scale = f.x.Min, f.x.Max, f.x
	axes.Y.Min, axes.Y.Max, axes.Y.Scale = f.y.Min, f.y.Max, f.y
	area := vg.Rectangle{Min: c.point(f.left, f.top+f.height), Max: c.point(f.left+f.width, f.top)}
	plotter.Plot(draw.Canvas{Canvas: c.target.Canvas, Rectangle: area}, axes)
}
