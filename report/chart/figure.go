// Package chart draws grids of gonum plots in one style, on shared axes, as PNG
// or SVG. It takes any data: gaps, zeros on a log axis, or nothing at all.
//
// A Figure holds Grids. A Grid has a Panel for each Row (a quantity) and Column (a subject, such as a variant), and a
// Panel holds Series. Drawing first fits every Axis to its data (axis.go), then lays the figure out from the top down
// (layout.go). It runs twice, the first time only to learn the height. Lengths are in points.
package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"image/png"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
	"gonum.org/v1/plot/vg/vgimg"
)

// A Figure is one picture: some grids, one under the other.
type Figure struct {
	Title, Subtitle string
	Grids           []Grid
	Footer          string  // may have several lines
	Width           float64 // 0 suits the number of columns
}

// A Grid has a panel for each row and column. All share the X axis, and those
// of a row share its Y axis. More than three columns wrap.
type Grid struct {
	X       Axis
	Columns []Column
	Rows    []Row
}

// A Column is one subject, such as a variant.
type Column struct {
	Title    string
	Tag      string // a few words after the title
	TagColor color.Color
	Phases   []Span // named in a strip above the panels
	Events   []Span // shaded across the panels; a line if From equals Until
}

// A Span is a labelled stretch of the X axis.
type Span struct {
	From, Until float64
	Label       string
	Color       color.Color
}

// A Row is one quantity.
type Row struct {
	Title  string
	Y      Axis
	Height float64
	Panels []Panel // one for each column
}

// A Panel that has no points says "no data".
type Panel struct {
	Series []Series
	// Extra takes any gonum plotter, such as bars or labels. It is drawn last,
	// and counts towards the axes if it is a plot.DataRanger.
	Extra []plot.Plotter
}

// A Series is a line, in order of X. A Y of NaN leaves a gap.
type Series struct {
	Name   string // for the legend; none if empty
	Color  color.Color
	Style  Style
	Points plotter.XYs
}

// A Style is a way to draw a series.
type Style int

// The styles.
const (
	Line     Style = iota
	Thin           // for detail beside the main line
	Broad          // pale and wide, so that it shows under a line of the same values
	Faint          // for repeats behind it
	Dashed         // for a limit; it is not data
	Estimate       // dashed, for data whose true shape is unknown
	Area           // filled down to the axis, behind the areas before it
	Dots           // separate measurements, which no line joins
)

// pixelsPerPoint is sharp on a dense screen, and quick to draw.
const pixelsPerPoint = 1.5

// WritePNG saves the figure.
func (f Figure) WritePNG(path string) error {
	file, err := f.PNG()
	if err != nil {
		return fmt.Errorf("draw %s: %w", path, err)
	}
	return os.WriteFile(path, file, 0o644)
}

// PNG encodes the figure.
func (f Figure) PNG() ([]byte, error) {
	image := vgimg.NewWith(vgimg.UseWH(f.size()), vgimg.UseDPI(72*pixelsPerPoint))
	f.draw(newCanvas(draw.New(image), true))
	var file bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, image.Image())
	return file.Bytes(), err
}

func (f Figure) size() (width, height vg.Length) {
	widths := map[int]vg.Length{1: 760, 2: 1000, 3: 1160} // by the columns that stand side by side
	width = widths[1]
	for _, g := range f.Grids {
		width = max(width, widths[g.columnsPerBand()])
	}
	width = cmp.Or(vg.Length(f.Width), width)
	// A dry run tells the height.
	return width, f.draw(newCanvas(draw.NewCanvas(&recorder.Canvas{}, width, 0), false))
}
