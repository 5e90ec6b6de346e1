// Package record is the raw result of a run: what was planned, and each interval's counts and
// histograms. Verdicts, plots and comparisons are functions of it alone.
//
// A Record is a Header and some Runs, one for each variant and repeat. A Run is consecutive
// Intervals, and the Faults that were played. An Interval holds a Stream of counts and
// histograms for each traffic stream, and the counts and gauges read from the servers.
// Every figure is named by a Metric.
//
// To get a figure, pick intervals and sum them in a Window:
//
//	rec, err := record.Read("result")
//	...
//	w := record.NewWindow(rec.Runs[0].Between(10*time.Second, 20*time.Second))
//	fmt.Println(w.Count(record.TimedOut), w.Latency().Percentile(99))
//
// Counts and histograms are added, and never averaged, so a percentile of any window is that
// of all its requests. Unknown is not zero: a server's figure that was not read is absent from
// its interval, and Window.Total, Value and Coverage say how much of it was measured.
//
// On disk a record is record.jsonl: the header, and then a line for each event, which a Writer
// appends as it happens. So a run that is killed leaves a record that Read can open. Merge adds
// up the records of generators that shared a schedule. Every earlier format can still be read,
// and format1.go holds what is needed for that.
package record
