package chart

import (
	"cmp"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
)

const (
	margin    = vg.Length(18)
	tickRoom  = vg.Length(48) // left of the first column
	columnGap = vg.Length(34)
)

// across is how many columns stand side by side.
func (g Grid) across() int {
	if len(g.Columns) == 4 {
		return 2
	}
	return min(max(len(g.Columns), 1), 3)
}

// draw returns the height that it used.
func (f Figure) draw(p *pen) vg.Length {
	y, room := margin/2, p.canvas.Max.X-2*margin
	say := func(l lettering, s string) {
		if s != "" {
			p.text(l, margin, y+l.size*0.9, l.fit(s, room))
			y += l.size * 1.7
		}
	}
	say(lettering{size: 17, bold: true, color: Ink}, f.Title)
	say(lettering{size: 11, color: Grey}, f.Subtitle)
	for _, g := range f.Grids {
		g = g.fitted()
		for first := 0; first < len(g.Columns); first += g.across() {
			y = g.band(p, y+8, first)
		}
	}
	for line := range strings.SplitSeq(f.Footer, "\n") {
		say(lettering{size: 10, color: Grey}, line)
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
		row.Height = cmp.Or(row.Height, 130)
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

// band draws the columns that stand beside the first, and returns its bottom.
func (g Grid) band(p *pen, y vg.Length, first int) vg.Length {
	left, across := margin+tickRoom, vg.Length(g.across())
	for _, row := range g.Rows {
		for _, tick := range row.Y.Ticks {
			left = max(left, margin+6+min(tickLettering(1).width(tick.Label), 180))
		}
	}
	width := (p.canvas.Max.X - left - 1.5*margin - (across-1)*columnGap) / across
	columns := g.Columns[first:min(first+g.across(), len(g.Columns))]
	frames := make([]frame, len(columns))
	heading := vg.Length(0)
	for i, c := range columns {
		frames[i] = frame{left: left + vg.Length(i)*(width+columnGap), top: y, width: width, x: g.X}
		heading = max(heading, c.heading(p, frames[i]))
	}
	y += heading
	for _, row := range g.Rows {
		y = row.legend(p, left, y)
		for i, c := range columns {
			frames[i].top, frames[i].height, frames[i].y = y, vg.Length(row.Height), row.Y
			row.Panels[first+i].draw(p, frames[i], c)
		}
		for _, tick := range row.Y.Ticks {
			if row.Y.holds(tick.Value) {
				p.text(tickLettering(1), left-6, frames[0].down(tick.Value), tickLettering(1).fit(tick.Label, 180))
			}
		}
		y += vg.Length(row.Height) + 4
	}
	for _, f := range frames {
		for _, tick := range g.X.Ticks {
			if g.X.holds(tick.Value) {
				p.text(tickLettering(0.5), f.across(tick.Value), y+7, tick.Label)
			}
		}
		p.text(tickLettering(0.5), f.left+f.width/2, y+22, g.X.Label)
	}
	if g.X.Label != "" {
		y += 14
	}
	return y + 22
}

func tickLettering(align float64) lettering { return lettering{size: 10.5, color: Grey, align: align} }

// legend draws the row's title and what its colours mean, and returns its bottom.
func (row Row) legend(p *pen, left, y vg.Length) vg.Length {
	y += 15
	x := left + p.text(lettering{size: 12, bold: true, color: Ink}, left, y, row.Title) + 16
	l, seen := lettering{size: 11, color: Ink}, map[string]bool{"": true}
	for _, panel := range row.Panels {
		for _, s := range panel.Series {
			if seen[s.Name] || !s.visible() {
				continue
			}
			seen[s.Name] = true
			name := l.fit(s.Name, 240)
			if x+22+l.width(name) > p.canvas.Max.X-margin {
				x, y = left, y+15
			}
			if s.Style == Area {
				p.box(s.Color, x+5, y-5, x+16, y+5)
			} else {
				p.line(s.stroke(), x, y, x+16, y)
			}
			x += 21 + p.text(l, x+21, y, name) + 13
		}
	}
	return y + 13
}
