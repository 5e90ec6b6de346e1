package plan

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/cachedrill/cachedrill/internal/format"
)

// WriteText writes the plan for people.
func (p *Plan) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "Estimate for %s, %s products. Nothing was run or measured.\n", oneLine(p.Scenario), format.Number(p.Products))
	for _, v := range p.Variants {
		v.writeText(out)
	}
	fmt.Fprintln(out, "\nAssumptions")
	for _, a := range p.Assumptions {
		fmt.Fprintln(out, "  -", oneLine(a))
	}
	return out.Flush()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (v Variant) writeText(out io.Writer) {
	capacity := "not known"
	if v.DBCapacity != nil {
		capacity = perSecond(*v.DBCapacity)
	}
	fmt.Fprintf(out, "\n%s: %s\n  instances: %d; database capacity: %s\n\n",
		oneLine(v.Name), cmp.Or(strings.Join(v.Mitigations, ", "), "no mitigations"), v.Instances, capacity)
	fmt.Fprintln(out, "  phase\toffered\tstate\tlocal hits\tRedis hits\tRedis lookups\tDB demand\texpiries\tRedis keys\tRedis memory")
	for _, p := range v.Phases {
		fmt.Fprintf(out, "  %s\t%s\tlong run\t%s\n", oneLine(p.Name), perSecond(p.Offered), p.LongRun.row())
		if p.Run != nil {
			fmt.Fprintf(out, "  \t\tthis run\t%s\n", p.Run.row())
		}
	}
	fmt.Fprintln(out)
	for _, p := range v.Phases {
		fmt.Fprintf(out, "  Cold start, %s:\t%s queries in the first second%s\n", oneLine(p.Name), format.Number(p.ColdStart.FirstSecond), p.ColdStart.ending(v.DBCapacity != nil))
	}
	for _, e := range v.Expiries {
		when := "at " + format.LongTime(e.At)
		if e.Spread > 0 {
			when = fmt.Sprintf("from %s over %s", format.LongTime(e.At), format.LongTime(e.Spread))
		}
		fmt.Fprintf(out, "  Expiry peak, %s:\t%s keys %s; %s keys and %s queries in the worst second\n",
			e.Of, format.Number(e.Keys), when, format.Number(e.Peak), format.Number(e.DBDemand))
	}
	if b := v.Bloom; b != nil {
		where := "in Redis"
		if !b.Shared {
			where = fmt.Sprintf("in each instance, %s in all", format.Bytes(b.Bytes*float64(b.Copies)))
		}
		fmt.Fprintf(out, "  Bloom filter:\t%s %s; lets %s of absent IDs through\n", format.Bytes(b.Bytes), where, format.Percent(b.FalsePositive))
	}
	for _, warning := range v.Warnings {
		fmt.Fprintln(out, "  Warning:", oneLine(warning))
	}
}

func (f Figures) row() string {
	share := func(ratio *float64) string {
		if ratio == nil {
			return "-"
		}
		return format.Percent(rounded(*ratio, 1e6))
	}
	return strings.Join([]string{
		share(f.LocalHitRatio), share(f.RedisHitRatio), perSecond(f.RedisLookups), perSecond(f.DBDemand),
		perSecond(f.RedisExpired), format.Number(rounded(f.RedisKeys, 1)), format.Bytes(f.RedisMemory),
	}, "\t")
}

func (c ColdStart) ending(capacityKnown bool) string {
	switch {
	case c.Overloaded == nil && capacityKnown:
		return "; the overload never ends"
	case c.Overloaded == nil:
		return ""
	case *c.Overloaded == 0:
		return "; no overload"
	}
	return "; overloaded for at least " + format.LongTime(*c.Overloaded)
}

func rounded(x, parts float64) float64 { return math.Round(x*parts) / parts }

func perSecond(rate float64) string { return format.Number(rounded(rate, 1000)) + "/s" }
