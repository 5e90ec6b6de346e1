package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cachedrill/cachedrill/internal/analysis/verdict"
	"github.com/cachedrill/cachedrill/internal/format"
	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/document"
)

const maxReasons = 12 // shown for a variant

var verdictTones = map[verdict.Verdict]document.Tone{
	verdict.NotJudged:   document.Muted,
	verdict.Pass:        document.Good,
	verdict.Fail:        document.Bad,
	verdict.Invalid:     document.Bad,
	verdict.Interrupted: document.Warning,
}

// verdict is that of the whole result.
func (v *view) verdict() document.Span { return Badge(v.result.Verdict) }

// Badge is a verdict in capitals, and in its tone.
func Badge(v verdict.Verdict) document.Span { return verdictTones[v].Text(strings.ToUpper(string(v))) }

func (v *view) verdictMeaning() string {
	switch v.result.Verdict {
	case verdict.Fail:
		return "the service did not do what was expected"
	case verdict.Invalid:
		return "this run proves nothing"
	case verdict.Interrupted:
		return "these figures are partial"
	}
	var unjudged []*record.Window
	for _, run := range v.runs {
		if run.judged.Verdict == verdict.NotJudged {
			unjudged = append(unjudged, run.windows.whole())
		}
	}
	switch {
	case v.Shard.Count > 1:
		return "this shard is valid; expectations are judged after merge"
	case v.result.Verdict == verdict.NotJudged:
		return "no expectations were set; availability was " + format.Of(record.Join(unjudged...), record.Availability)
	case len(unjudged) > 0:
		return "every expectation was met; variants that have none were not judged"
	}
	return "every expectation was met"
}

// verdictSaysAll reports whether there is a single run, whose headline would only repeat the verdict.
func (v *view) verdictSaysAll() bool {
	return v.isSingleRun() && v.runs[0].judged.Verdict == v.result.Verdict && !v.runs[0].judged.Harmed
}

// headline is the variant's verdict over its repeats. Harm that was expected is not shown as good news.
func (v *variantView) headline() document.Span {
	if v.deciding == nil {
		return document.Muted.Text("not run")
	}
	judged, available := v.deciding.judged, availabilityCell(v.windows.whole())
	notJudged := judged.Verdict == verdict.NotJudged
	tone := verdictTones[judged.Verdict]
	switch {
	case judged.Harmed:
		tone = document.Warning
	case notJudged && available.Tone != document.Plain:
		tone = available.Tone
	}
	switch {
	case len(v.runs) == 1:
		return tone.Text(judged.Headline)
	case notJudged:
		return tone.Text(fmt.Sprintf("not judged: availability %s over %d repeats", available.Text, len(v.runs)))
	}
	return tone.Text(fmt.Sprintf("%s (%d of %d repeats)", judged.Headline, v.agreeing, len(v.runs)))
}

// textCards gives each variant's headline with the reasons of each of its repeats.
func (v *view) textCards() document.Cards {
	var cards document.Cards
	for _, variant := range v.variants {
		var reasons []string
		for _, run := range variant.runs {
			for _, reason := range run.judged.Reasons {
				reasons = append(reasons, v.repeatsPrefix(strconv.Itoa(run.Repeat))+reason)
			}
		}
		card := document.Card{Title: variant.Name, Status: variant.headline(), Items: firstReasons(reasons)}
		if cause := v.uncitedCause(variant); cause != "" {
			card.Items = slices.Insert(card.Items, 0, cause)
		}
		cards = append(cards, card)
	}
	return cards
}

// pageCards adds the diagnosis. Cards side by side are all as tall as the tallest, so a reason that several repeats
// share is given once.
func (v *view) pageCards() document.Cards {
	var cards document.Cards
	for _, variant := range v.variants {
		var remarks []remark
		for _, run := range variant.runs {
			remarks = addRemarks(remarks, strconv.Itoa(run.Repeat), run.judged.Reasons)
		}
		var reasons []string
		for _, r := range remarks {
			reasons = append(reasons, v.repeatsPrefix(r.subjects...)+r.text)
		}
		card := document.Card{Title: variant.Name, Status: variant.headline(), Items: firstReasons(reasons)}
		if diagnosis := variant.diagnosisSummary(); diagnosis != "" {
			card.Notes = append(card.Notes, "Diagnosis: "+diagnosis)
		}
		if cause := v.uncitedCause(variant); cause != "" {
			card.Notes = append(card.Notes, "The "+cause)
		}
		cards = append(cards, card)
	}
	return cards
}

// repeatsPrefix says which repeats a reason is about, if there are several.
func (v *view) repeatsPrefix(repeats ...string) string {
	switch {
	case v.Repeats <= 1:
		return ""
	case len(repeats) == 1:
		return "repeat " + repeats[0] + ": "
	}
	return "repeats " + strings.Join(repeats, ", ") + ": "
}

func firstReasons(reasons []string) []string {
	if len(reasons) <= maxReasons {
		return reasons
	}
	return append(reasons[:maxReasons], fmt.Sprintf("and %d more, in result.json", len(reasons)-maxReasons))
}

// uncitedCause is the variant's leading cause of failures, unless one of its reasons has named that already,
// or a starved machine is the cause behind it.
func (v *view) uncitedCause(variant *variantView) string {
	cause := verdict.LeadingFailure(variant.windows.whole(), v.Timeout)
	explained := func(run *runView) bool { return run.judged.Starved || cause.CitedBy(run.judged) }
	if slices.ContainsFunc(variant.runs, explained) {
		return ""
	}
	return causeSentence(cause, variant.runs...)
}

// notes lists each note once, with the variants that it is about unless that is all of them.
func (v *view) notes() []string {
	var remarks []remark
	for _, variant := range v.variants {
		for _, run := range variant.runs {
			remarks = addRemarks(remarks, variant.Name, run.Notes)
		}
	}
	notes := slices.Concat(v.result.Notes, v.Notes)
	for _, r := range remarks {
		if len(r.subjects) < len(v.variantsThatRan()) {
			r.text = strings.Join(r.subjects, ", ") + ": " + r.text
		}
		notes = append(notes, r.text)
	}
	return notes
}

// A remark is a note or a reason, with the variants or repeats that it was said of.
type remark struct {
	text     string
	subjects []string
}

// addRemarks adds a subject to the remark of each text, and appends the remarks that are new.
func addRemarks(remarks []remark, subject string, texts []string) []remark {
	for _, text := range texts {
		i := slices.IndexFunc(remarks, func(r remark) bool { return r.text == text })
		if i < 0 {
			remarks = append(remarks, remark{text, []string{subject}})
		} else if !slices.Contains(remarks[i].subjects, subject) {
			remarks[i].subjects = append(remarks[i].subjects, subject)
		}
	}
	return remarks
}
