package chart

import (
	"io"
	"log"

	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/font/opentype"
	"github.com/go-text/typesetting/fontscan"
	"github.com/go-text/typesetting/language"
	"gonum.org/v1/plot/vg"
)

func systemFonts() *fontscan.FontMap {
	fonts := fontscan.NewFontMap(log.New(io.Discard, "", 0))
	_ = fonts.UseSystemFonts("") // with none, a character is drawn as a box
	fonts.SetQuery(fontscan.Query{Families: []string{fontscan.SansSerif}})
	return fonts
}

// wideGlyph draws a character that gonum's fonts lack, such as a Chinese one,
// from whichever of the system's has it.
//
// It fills the glyph's outline itself. gonum's FillString can only use fonts that golang.org/x/image parses, and that
// refuses WenQuanYi Micro Hei, a common Chinese font on Linux, because its tables are not aligned.
func (c *canvas) wideGlyph(r rune, at vg.Point, size vg.Length) {
	c.fonts().SetScript(language.LookupScript(r))
	var outline font.GlyphOutline
	face := c.fonts().ResolveFace(r)
	if face != nil {
		if glyph, ok := face.NominalGlyph(r); ok {
			outline, _ = face.GlyphData(glyph).(font.GlyphOutline)
		}
	}
	if len(outline.Segments) == 0 {
		c.target.FillString(textStyle{size: size}.face(), at, "□")
		return
	}
	var path vg.Path
	for _, s := range outline.Segments {
		var to [3]vg.Point
		for i, arg := range s.Args {
			to[i] = at.Add(vg.Point{X: vg.Length(arg.X), Y: vg.Length(arg.Y)}.Scale(size / vg.Length(face.Upem())))
		}
		switch s.Op {
		case opentype.SegmentOpMoveTo:
			path.Move(to[0])
		case opentype.SegmentOpLineTo:
			path.Line(to[0])
		case opentype.SegmentOpQuadTo:
			path.QuadTo(to[0], to[1])
		case opentype.SegmentOpCubeTo:
			path.CubeTo(to[0], to[1], to[2])
		}
	}
	c.target.Fill(path)
}
