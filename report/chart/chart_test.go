package chart

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"testing"

	"gonum.org/v1/plot/plotter"
	"pgregory.net/rapid"
)

func TestAxisHoldsItsData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, data := rapid.Bool().Draw(t, "log"), noExtent()
		values := rapid.SliceOf(rapid.Float64Range(-1e12, 1e12)).Draw(t, "values")
		for i := range values {
			values[i] = math.Round(values[i]*1e6) / 1e6
			data.add(values[i])
		}
		a := Axis{Log: log}.fit(data, 5)
		if !(a.Max > a.Min) || log && a.Min <= 0 || len(a.Ticks) > 9 {
			t.Fatalf("got %v to %v with %d ticks", a.Min, a.Max, len(a.Ticks))
		}
		for _, v := range values {
			if slack := (a.Max - a.Min) * 1e-8; (v > 0 || !log) && (v < a.Min-slack || v > a.Max+slack) {
				t.Fatalf("%v is outside %v to %v", v, a.Min, a.Max)
			}
		}
	})
}

func TestAwkwardDataIsDrawn(t *testing.T) {
	events := []Span{{From: -1, Until: 1e9, Label: "a & b"}}
	grid := Grid{X: Axis{Log: true}, Columns: []Column{{Title: "<b>缓存</b>", Events: events}, {}}}
	undrawable := plotter.XYs{{X: 1, Y: math.NaN()}, {X: 2, Y: -1}, {X: 3, Y: math.Inf(1)}}
	for _, points := range []plotter.XYs{nil, {{X: 1, Y: 1}}, {{}, {}}, undrawable} {
		panel := Panel{Series: []Series{{Color: Blue, Points: points}}}
		grid.Rows = append(grid.Rows, Row{Height: 20, Y: Axis{Log: true}, Panels: []Panel{panel}})
	}
	f := Figure{Title: "\x00", Grids: []Grid{grid, {}}}
	file, err := f.PNG()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := png.Decode(bytes.NewReader(file)); err != nil {
		t.Error(err)
	}
	svg, err := f.SVG()
	if err == nil {
		err = xml.Unmarshal(svg, new(struct{}))
	}
	has := func(text string) bool { return bytes.Contains(svg, []byte(text)) }
	if err != nil || has("NaN") || !has("&lt;b&gt;") || !has("sans-serif") {
		t.Errorf("%v in\n%s", err, svg)
	}
	if texts, fitted := bytes.Count(svg, []byte("<text")), bytes.Count(svg, []byte("textLength=")); fitted != texts {
		t.Errorf("%d of %d texts are held to their width", fitted, texts)
	}
}
