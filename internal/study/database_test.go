package study

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cachedrill/cachedrill/record"
	"github.com/cachedrill/cachedrill/report/studyreport"
)

func TestAPeakHoldsWhatGrewAcrossMissedReadings(t *testing.T) {
	var intervals []record.Interval
	for i := range 6 {
		in := record.Interval{From: time.Duration(i) * time.Second, Length: time.Second}
		in.Counts = map[record.Metric]int64{record.DBDemand: 10}
		intervals = append(intervals, in)
	}
	intervals[3].Counts, intervals[4].Counts = nil, nil
	intervals[4].Gaps = map[record.Metric]record.Gap{record.DBDemand: {From: 3 * time.Second, Growth: 9000}}
	rec := &record.Record{Header: record.Header{Interval: time.Second}}

	apart := append([]record.Interval{intervals[0]}, intervals[3:]...)
	for _, some := range [][]record.Interval{intervals, apart} {
		if f := figures(rec, some, nil); *f.DBPeak != 4500 || !f.DBPeakPartial {
			t.Errorf("the peak of %d intervals is %v, partial %t", len(some), *f.DBPeak, f.DBPeakPartial)
		}
	}
	if f := figures(rec, intervals[:3], nil); *f.DBPeak != 10 || f.DBPeakPartial || f.DBShedPeak != nil {
		t.Errorf("with every reading: %+v", f)
	}
}

func TestADatabaseOutOfCPUIsNotSaidToLackConnections(t *testing.T) {
	rec := &record.Record{Header: record.Header{Interval: time.Second, Variants: []record.Variant{{DBConnections: 10}}}}
	cause := databaseBottleneck(rec, []record.Interval{{
		Length: time.Second, Counts: map[record.Metric]int64{record.DBBusyTime: 10e6},
		Gauges: map[record.Metric]float64{record.DBCPU: 0.97, record.DBCPULimit: 0.25},
	}})
	if !strings.Contains(cause, "out of CPU: it used 97%") {
		t.Error(cause)
	}
}

func TestASearchOfTheModelsConnectionsWarnsEverywhere(t *testing.T) {
	setting, err := ParseSetting("database.connections=8..9")
	if err != nil {
		t.Fatal(err)
	}
	found, dir, err := Capacity(t.Context(), setup(t, scraped), CapacityOptions{Vary: setting, Precision: 1})
	if err != nil {
		t.Fatal(err)
	}
	r := studyreport.Capacity(found)
	if err := r.Save(dir); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(dir, studyreport.Summary))
	json, _ := os.ReadFile(filepath.Join(dir, "capacity.json"))
	for _, text := range []string{r.Text(), string(page), string(json)} {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), "A real one gets slower with more connections") {
			t.Errorf("no warning in:\n%s", text)
		}
	}
}
