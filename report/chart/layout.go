package chart

import (
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
)

const (
	margin       = vg.Length(18)
	tickRoom     = vg.Length(48) // left of the first column
	columnGap    = vg.Length(34)
	maxTickLabel = vg.Length(180)
)

var (
	xTickStyle = textStyle{size: 10.5, color: Grey, align: 0.5}
	yTickStyle = textStyle{size: 10.5, color: Grey, align: 1}
)

// columnsPerBand is how many columns stand side by side. The rest wrap into further bands.
func (g Grid) columnsPerBand() int {
	if len(g.Columns) == 4 {
		return 2
	}
	return min(max(len(g.Columns), 1), 3)
}

// draw returns the height that it used.
func (f Figure) draw(c *canvas) vg.Length {
	y, room := margin/2, c.target.Max.X-2*margin
	writeLine := func(style textStyle, s string) {
		if s != "" {
			c.text(style, margin, y+style.size*0.9, style.fit(s, room))
			y += style.size * 1.7
		}
	}
	writeLine(textStyle{size: 17, bold: true, color: Ink}, f.Title)
	writeLine(textStyle{size: 11, color: Grey}, f.Subtitle)
	for _, g := range f.Grids {
		g = g.fitted()
		for first := 0; first < len(g.Columns); first += g.columnsPerBand() {
			y = g.drawBand(c, y+8, first)
		}
	}
	for line := range strings.SplitSeq(f.Footer, "\n") {
		writeLine(textStyle{size: 10, color: Grey}, line)
	}
	return y + margin/2
}

// fitted settles every axis, and gives every row a panel for each column.
func (g Grid) fitted() Grid {
	if len(g.Columns) == 0 {
		g.Columns = []Column{{}}
	}
	g.Rows = slices.Clone(g.Rows)
	xs := noExtent()
	for i := range g.Rows {
		row, ys := &g.Rows[i], noExtent()
		for _, panel := range row.Panels {
			panel.measure(&xs, &ys)
		}
		row.Panels = slices.Concat(row.Panels, make([]Panel, max(len(g.Columns)-len(row.Panels), 0)))
		row.Y = row.Y.fit(ys, max(int(row.Height/19), 2))
		if !slices.ContainsFunc(row.Panels, Panel.hasData) {
			row.Height, row.Y.Ticks, row.Panels = 24, nil, make([]Panel, len(row.Panels))
		}
	}
	g.X = g.X.fit(xs, 7)
	return g
}

func (panel Panel) measure(xs, ys *extent) {
	for _, s := range panel.Series {
		for _, point := range s.Points {
			xs.add(point.X)
			ys.add(point.Y)
		}
	}
	for _, extra := range panel.Extra {
		if ranger, ok := extra.(plot.DataRanger); ok {
			left, right, low, high := ranger.DataRange()
			xs.add(left)
			xs.add(right)
			ys.add(low)
			ys.add(high)
		}
	}
}

// drawBand draws the columns that stand beside the first, and returns its bottom.
func (g Grid) drawBand(c *canvas, y vg.Length, first int) vg.Length {
	left, perBand := margin+tickRoom, vg.Length(g.columnsPerBand())
	for _, row := range g.Rows {
		for _, tick := range row.Y.Ticks {
			left = max(left, margin+6+min(yTickStyle.width(tick.Label), maxTickLabel))
		}
	}
	width := (c.target.Max.X - left - 1.5*margin - (perBand-1)*columnGap) / perBand
	columns := g.Columns[first:min(first+g.columnsPerBand(), len(g.Columns))]
	frames := make([]frame, len(columns))
	heading := vg.Length(0)
	for i, col := range columns {
		frames[i] = frame{left: left + vg.Length(i)*(width+columnGap), top: y, width: width, x: g.X}
		heading = max(heading, col.drawHeading(c, frames[i]))
	}
	y += heading
	for _, row := range g.Rows {
		y = row.drawLegend(c, left, y)
		for i, col := range columns {
			frames[i].top, frames[i].height, frames[i].y = y, vg.Length(row.Height), row.Y
			row.Panels[first+i].draw(c, frames[i], col)
		}
		for _, tick := range row.Y.Ticks {
			if row.Y.holds(tick.Value) {
				c.text(yTickStyle, left-6, frames[0].yPos(tick.Value), yTickStyle.fit(tick.Label, maxTickLabel))
			}
		}
		y += vg.Length(row.Height) + 4
	}
	for _, f := range frames {
		for _, tick := range g.X.Ticks {
			if g.X.holds(tick.Value) {
				c.text(xTickStyle, f.xPos(tick.Value), y+7, tick.Label)
			}
		}
		c.text(xTickStyle, f.left+f.width/2, y+22, g.X.Label)
	}
	if g.X.Label != "" {
		y += 14
	}
	return y + 22
}

// drawLegend draws the row's title and what its colours mean, and returns its bottom.
func (row Row) drawLegend(c *canvas, left, y vg.Length) vg.Length {
	y += 15
	x := left + c.text(textStyle{size: 12, bold: true, color: Ink}, left, y, row.Title) + 16
	style, seen := textStyle{size: 11, color: Ink}, map[string]bool{"": true}
	for _, panel := range row.Panels {
		for _, s := range panel.Series {
			if seen[s.Name] || !s.visible() {
				continue
			}
			seen[s.Name] = true
			name := style.fit(s.Name, 240)
			if x+22+style.width(name) > c.target.Max.X-margin {
				x, y = left, y+15
			}
			switch s.Style {
			case Area:
				c.box(s.Color, x+5, y-5, x+16, y+5)
			case Dots:
				c.dot(s.dot(), x+13, y)
			default:
				c.line(s.stroke(), x, y, x+16, y)
			}
			x += 21 + c.text(style, x+21, y, name) + 13
		}
	}
	return y + 13
}
