package chart

import (
	"cmp"
	"image/color"
	"slices"

	"gonum.org/v1/plot/vg"
)

const (
	mostLanes  = 4
	laneHeight = vg.Length(13)
)

// heading draws the column's title, phases and events, and returns its height.
func (c Column) heading(p *pen, f frame) vg.Length {
	y := f.top
	if c.Title != "" {
		title, tag := lettering{size: 14, bold: true, color: Ink}, lettering{size: 12, bold: true, color: cmp.Or[color.Color](c.Tone, Grey)}
		used := p.text(title, f.left, y+9, title.fit(c.Title, max(f.width-tag.width(c.Tag)-10, f.width/2))) + 10
		p.text(tag, f.left+used, y+9.5, tag.fit(c.Tag, f.width-used+1))
		y += 22
	}
	for _, phase := range c.Phases {
		left, right := f.across(phase.From), f.across(phase.Until)
		l := lettering{size: 10, color: Ink, align: 0.5}
		p.box(paper, left+0.5, y, right-0.5, y+16)
		p.text(l, (left+right)/2, y+8, l.fit(phase.Label, right-left-1))
	}
	if len(c.Phases) > 0 {
		y += 19
	}
	return y - f.top + c.labelEvents(p, f, y)
}

// labelEvents puts each label in the first lane with room for it. When there is
// none, as with hundreds of faults, the event is only shaded.
func (c Column) labelEvents(p *pen, f frame, top vg.Length) vg.Length {
	var lanes []vg.Length // where each is free from
	events := slices.SortedStableFunc(slices.Values(c.Events), func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	said := map[string]bool{}
	for _, e := range events {
		if said[e.Label] && len(events) > 2*mostLanes {
			continue
		}
		l := lettering{size: 10, color: e.color()}
		label := l.fit(e.Label, f.width/2)
		from, until := f.across(e.From), max(f.across(e.Until), f.across(e.From)+1.5)
		left, right := from, until+3+l.width(label)
		at := until + 3
		if l.width(label)+8 < until-from {
			at, right = from+4, until-5
		} else if right > f.left+f.width+columnGap/2 {
			at = max(from-3-l.width(label), f.left)
			left, right = min(at, from), until
		}
		lane := slices.IndexFunc(lanes, func(free vg.Length) bool { return free <= left })
		if lane < 0 && len(lanes) == mostLanes {
			continue
		} else if lane < 0 {
			lane, lanes = len(lanes), append(lanes, 0)
		}
		y := top + laneHeight*vg.Length(lane)
		p.box(Tint(e.color(), 0.22), from, y+1.5, until, y+laneHeight-1.5)
		p.box(e.color(), from-0.5, y+1.5, from+1, y+laneHeight-1.5)
		p.text(l, at, y+laneHeight/2, label)
		lanes[lane], said[e.Label] = right+5, true
	}
	return laneHeight * vg.Length(len(lanes))
}

func (s Span) color() color.Color { return cmp.Or[color.Color](s.Color, Grey) }
