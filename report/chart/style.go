package chart

import "image/color"

// Colours. Those for series are Okabe and Ito's, which stay apart for readers
// who are colour-blind.
var (
	Ink    = color.NRGBA{0x1f, 0x23, 0x28, 0xff}
	Grey   = color.NRGBA{0x65, 0x6d, 0x76, 0xff}
	Silver = color.NRGBA{0xb4, 0xbb, 0xc3, 0xff}
	Blue   = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	Red    = color.NRGBA{0xd5, 0x45, 0x1e, 0xff}
	Green  = color.NRGBA{0x00, 0x8f, 0x68, 0xff}
	Orange = color.NRGBA{0xe6, 0x9f, 0x00, 0xff}
	Purple = color.NRGBA{0xb0, 0x5c, 0xa8, 0xff}
	Sky    = color.NRGBA{0x56, 0xb4, 0xe9, 0xff}
	Amber  = color.NRGBA{0xa8, 0x68, 0x00, 0xff} // orange that is dark enough for text

	brown      = color.NRGBA{0x7a, 0x5c, 0x3a, 0xff}
	gridColor  = color.NRGBA{0xe3, 0xe6, 0xea, 0xff}
	background = color.NRGBA{0xf0, 0xf2, 0xf5, 0xff}
)

// PaletteColor gives the i-th of a list of things its colour.
func PaletteColor(i int) color.NRGBA {
	palette := []color.NRGBA{Blue, Orange, Purple, brown, Green, Red, Sky, Ink}
	return palette[i%len(palette)]
}

// Tint mixes a colour with white, keeping this share of it.
func Tint(c color.Color, share float64) color.NRGBA {
	r, g, b, _ := c.RGBA()
	mix := func(v uint32) uint8 { return uint8(255 - share*(255-float64(v>>8))) }
	return color.NRGBA{mix(r), mix(g), mix(b), 0xff}
}
