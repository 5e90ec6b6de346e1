package chart

import (
	"os"
	"sync"

	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"

	"github.com/cachedrill/cachedrill/report/figure"
)

// A script is a stretch of text that one font can draw.
type script struct {
	text string
	wide bool
}

func scripts(s string) (parts []script) {
	for _, r := range s {
		wide := figure.Width(string(r)) == 2
		if len(parts) == 0 || parts[len(parts)-1].wide != wide {
			parts = append(parts, script{wide: wide})
		}
		parts[len(parts)-1].text += string(r)
	}
	return parts
}

// chineseFace loads a system font on first use, because gonum's own have no
// Chinese. It gives nil if there is none, and a PNG then shows boxes.
func chineseFace() func() *font.Face {
	return sync.OnceValue(func() *font.Face {
		for _, path := range []string{
			"/usr/share/fonts/truetype/wqy/wqy-microhei.ttc",
			"/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc",
			"/usr/share/fonts/noto-cjk/NotoSansCJK-Regular.ttc",
			"/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
		} {
			file, err := os.ReadFile(path)
			if err != nil {
				continue
			}
			fonts, err := opentype.ParseCollection(file)
			if err != nil {
				continue
			}
			if first, err := fonts.Font(0); err == nil {
				return &font.Face{Font: font.Font{Typeface: "Chinese"}, Face: first}
			}
		}
		return nil
	})
}
