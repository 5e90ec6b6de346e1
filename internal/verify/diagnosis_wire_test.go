package main

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/internal/analysis/diagnose"
)

func TestAWireDrillWantsItsCauseAndNoOther(t *testing.T) {
	at := func(kind diagnose.Kind, after time.Duration) diagnose.Episode {
		return diagnose.Episode{Kind: kind, From: faultAt + after}
	}
	outage := at(diagnose.Outage, 0)
	d := wireDrill{want: diagnose.Outage, consequences: []diagnose.Kind{diagnose.ColdCache}}
	for name, c := range map[string]struct {
		episodes []diagnose.Episode
		right    bool
	}{
		"the cause":            {[]diagnose.Episode{outage, at(diagnose.ColdCache, 0), at(diagnose.Other, 0)}, true},
		"nothing":              {},
		"too late":             {episodes: []diagnose.Episode{at(diagnose.Outage, 3*time.Second)}},
		"another cause":        {episodes: []diagnose.Episode{outage, at(diagnose.SlowRedis, 0)}},
		"cannot tell":          {episodes: []diagnose.Episode{outage, at(diagnose.Undetermined, 0)}},
		"an early consequence": {episodes: []diagnose.Episode{at(diagnose.ColdCache, -faultAt), outage}},
	} {
		if err := d.mistakes(c.episodes); (err == nil) != c.right {
			t.Errorf("%s: %v", name, err)
		}
	}
	if (wireDrill{}).mistakes([]diagnose.Episode{outage}) == nil {
		t.Error("a healthy run may have an outage")
	}
}

func TestOneCauseInTenMayBeMissedButNoHealthyRun(t *testing.T) {
	right := outcome{check: "django_flush_1", rows: []row{{expected: "cold cache", ok: true}}}
	wrong := outcome{check: "django_flush_2", rows: []row{{expected: "cold cache"}}}
	falseAlarm := outcome{check: "django_healthy_1", rows: []row{{expected: "nothing"}}}
	notRun := outcome{check: "django_flush_2", err: errors.New("no result")}
	nine := slices.Repeat([]outcome{right}, 9)
	for _, c := range []struct {
		more   []outcome
		missed int
	}{{[]outcome{wrong}, 0}, {[]outcome{wrong, wrong}, 1}, {[]outcome{falseAlarm}, 1}, {[]outcome{notRun}, 1}} {
		if missed := scoreWire(io.Discard, slices.Concat(nine, c.more)); missed != c.missed {
			t.Errorf("with %v: %d targets missed, want %d", c.more, missed, c.missed)
		}
	}
}
