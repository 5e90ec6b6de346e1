package chart

import (
	"image/color"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"

	"github.com/cachedrill/cachedrill/internal/format"
)

// A textStyle is a size, weight, colour and alignment of text.
type textStyle struct {
	size  vg.Length
	bold  bool
	color color.Color
	align float64 // the share of the text that lies left of x
}

func (style textStyle) face() font.Face {
	f := font.Font{Typeface: "Liberation", Variant: "Sans"}
	if style.bold {
		f.Weight = xfont.WeightBold
	}
	return font.DefaultCache.Lookup(f, style.size)
}

// width takes a wide character as a square, whichever font will draw it.
func (style textStyle) width(s string) (w vg.Length) {
	face := style.face()
	for _, part := range segments(s) {
		if part.wide {
			w += style.size
		} else {
			w += face.Width(part.text)
		}
	}
	return w
}

// fit shortens s to the room.
func (style textStyle) fit(s string, room vg.Length) string {
	s = format.Plain(s)
	short := s
	for columns := min(format.Width(s), int(4*room/style.size)); style.width(short) > room; columns-- {
		if columns < 4 {
			return ""
		}
		short = format.Shorten(s, columns)
	}
	return short
}

// text draws s with its middle at y, and returns its width.
func (c *canvas) text(style textStyle, x, y vg.Length, s string) vg.Length {
	width := style.width(s)
	at := c.point(x-width*vg.Length(style.align), y+style.size*0.35)
	c.target.SetColor(style.color)
	if !c.raster {
		c.target.FillString(style.face(), at, s)
		return width
	}
	for _, part := range segments(s) {
		if part.wide {
			c.wideGlyph([]rune(part.text)[0], at, style.size)
		} else {
			c.target.FillString(style.face(), at, part.text)
		}
		at.X += style.width(part.text)
	}
	return width
}

// A segment is a stretch of narrow characters, or one wide one.
type segment struct {
	text string
	wide bool
}

func segments(s string) (parts []segment) {
	for _, r := range s {
		wide := format.Width(string(r)) == 2
		if wide || len(parts) == 0 || parts[len(parts)-1].wide {
			parts = append(parts, segment{wide: wide})
		}
		parts[len(parts)-1].text += string(r)
	}
	return parts
}
