package verdict

import (
	"testing"

	"github.com/cachedrill/cachedrill/record"
)

func (d drill) judged() Run { return JudgeRun(&d.Header, d.run()) }

func TestDecidingCountsTheRepeatsThatAgree(t *testing.T) {
	collapsed, slowed := Run{Verdict: Pass, harm: "collapsed"}, Run{Verdict: Pass, harm: "slowed"}
	for _, c := range []struct {
		repeats         []Run
		index, agreeing int
	}{
		{[]Run{collapsed, slowed, collapsed}, 0, 2},
		{[]Run{slowed, {Verdict: Fail}, {Verdict: Fail}}, 1, 2},
		{[]Run{{Verdict: Fail}, slowed, {Verdict: Invalid}}, 2, 1},
	} {
		if index, agreeing := Deciding(c.repeats); index != c.index || agreeing != c.agreeing {
			t.Errorf("%+v: got repeat %d and %d that agree", c.repeats, index, agreeing)
		}
	}
}

func TestACauseIsCitedOnlyByAReasonThatNamesIt(t *testing.T) {
	for expectation, want := range map[string]bool{
		"metric: availability, above: 99%": true,
		"metric: availability, above: 90%": false,
	} {
		d := newDrill(sec, expectation)
		d.spoil(0, 60*sec, record.TimedOut, 0.02)
		cause := LeadingFailure(record.NewWindow(d.run().Intervals), d.Timeout)
		if cause.Count != 2400 || cause.CitedBy(d.judged()) != want {
			t.Errorf("%s: %v, with the reasons %q", expectation, cause, d.judged().Reasons)
		}
	}
}

func TestMissingDataInvalidatesOnlyAFinishedRun(t *testing.T) {
	d := newDrill(sec, "metric: db_queries, below: 5")
	if c := d.judged().Checks[0]; c.Status != NoData || !c.Invalidates {
		t.Errorf("finished: %+v", c)
	}
	d.stop(20*sec, record.Interrupted)
	if c := d.judged().Checks[0]; c.Status != NoData || c.Invalidates {
		t.Errorf("interrupted: %+v", c)
	}
}
