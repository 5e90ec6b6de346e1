package chart

import (
	"bytes"
	"fmt"
	"slices"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A measuredSVG notes the width that each text was given room for.
type measuredSVG struct {
	*vgsvg.Canvas
	widths []vg.Length
}

func (c *measuredSVG) FillString(face font.Face, at vg.Point, text string) {
	style := textStyle{size: face.Font.Size, bold: face.Font.Weight == xfont.WeightBold}
	c.widths = append(c.widths, style.width(text))
	c.Canvas.FillString(face, at, text)
}

// SVG encodes the figure. Its text is drawn by the viewer, in any script.
func (f Figure) SVG() ([]byte, error) {
	target := &measuredSVG{Canvas: vgsvg.New(f.size())}
	f.draw(newCanvas(draw.New(target), false))
	var svg bytes.Buffer
	_, err := target.WriteTo(&svg)
	// Arial and Helvetica have Liberation's widths; textLength holds any other font to them.
	const family = `style="font-family:Liberation Sans`
	parts := bytes.Split(svg.Bytes(), []byte(family))
	fitted := slices.Clip(parts[0])
	for i, rest := range parts[1:] {
		fitted = fmt.Appendf(fitted, `textLength="%.1f" lengthAdjust="spacingAndGlyphs" `, target.widths[i])
		fitted = fmt.Appendf(fitted, "%s,Arial,Helvetica,sans-serif%s", family, rest)
	}
	return fitted, err
}
