package chart

import (
	"cmp"
	"image/color"
	"slices"

	"gonum.org/v1/plot/vg"
)

const (
	maxLanes   = 4
	laneHeight = vg.Length(13)
)

// drawHeading draws the column's title, phases and events, and returns its height.
func (col Column) drawHeading(c *canvas, f frame) vg.Length {
	y := f.top
	if col.Title != "" {
		title := textStyle{size: 14, bold: true, color: Ink}
		tag := textStyle{size: 12, bold: true, color: cmp.Or[color.Color](col.TagColor, Grey)}
		titleRoom := max(f.width-tag.width(col.Tag)-10, f.width/2)
		used := c.text(title, f.left, y+9, title.fit(col.Title, titleRoom)) + 10
		c.text(tag, f.left+used, y+9.5, tag.fit(col.Tag, f.width-used+1))
		y += 22
	}
	for _, phase := range col.Phases {
		left, right := f.xPos(phase.From), f.xPos(phase.Until)
		style := textStyle{size: 10, color: Ink, align: 0.5}
		c.box(background, left+0.5, y, right-0.5, y+16)
		c.text(style, (left+right)/2, y+8, style.fit(phase.Label, right-left-1))
	}
	if len(col.Phases) > 0 {
		y += 19
	}
	return y - f.top + col.labelEvents(c, f, y)
}

// labelEvents puts each label in the first lane with room for it. When there is
// none, as with hundreds of faults, the event is only shaded.
func (col Column) labelEvents(c *canvas, f frame, top vg.Length) vg.Length {
	var lanes []vg.Length // where each is free from
	byStart := func(a, b Span) int { return cmp.Compare(a.From, b.From) }
	events := slices.SortedStableFunc(slices.Values(col.Events), byStart)
	labelled := map[string]bool{}
	for _, e := range events {
		if labelled[e.Label] && len(events) > 2*maxLanes {
			continue
		}
		style := textStyle{size: 10, color: e.color()}
		label := style.fit(e.Label, f.width/2)
		from, until := f.xPos(e.From), max(f.xPos(e.Until), f.xPos(e.From)+1.5)
		// The label goes inside the event if it fits, else after it, else before. Together they span left to right.
		left, right := from, until+3+style.width(label)
		at := until + 3
		if style.width(label)+8 < until-from {
			at, right = from+4, until-5
		} else if right > f.left+f.width+columnGap/2 {
			at = max(from-3-style.width(label), f.left)
			left, right = min(at, from), until
		}
		lane := slices.IndexFunc(lanes, func(free vg.Length) bool { return free <= left })
		if lane < 0 && len(lanes) == maxLanes {
			continue
		}
		if lane < 0 {
			lane, lanes = len(lanes), append(lanes, 0)
		}
		y := top + laneHeight*vg.Length(lane)
		c.box(Tint(e.color(), 0.22), from, y+1.5, until, y+laneHeight-1.5)
		c.box(e.color(), from-0.5, y+1.5, from+1, y+laneHeight-1.5)
		c.text(style, at, y+laneHeight/2, label)
		lanes[lane] = right + 5
		labelled[e.Label] = true
	}
	return laneHeight * vg.Length(len(lanes))
}

func (s Span) color() color.Color { return cmp.Or[color.Color](s.Color, Grey) }
