package hosts

import (
	"time"

	"github.com/millrace/millrace/bench/latency"
	"github.com/millrace/millrace/bench/result"
)

// The clocks' error bound, as a share of the median end-to-end time, above which
// that time is flagged, and from which it is withheld: it could then be twice the truth.
const (
	flaggedShare  = 0.1
	withheldShare = 0.5
)

// Annotate says where the last run's clients and brokers were, and how far its
// end-to-end times can be trusted.
func (f *factory) Annotate(measured *result.Result) {
	if len(f.timed) == 0 {
		return
	}
	measured.Hosts = f.describeHosts()
	measured.Machine, measured.Build = f.timed[0].Hello.Machine, f.timed[0].Hello.Build
	if measured.Latency.EndToEnd != nil {
		judgeClocks(measured, errorBound(f.timed))
	}
}

func (f *factory) describeHosts() (all []result.Host) {
	for _, h := range f.fleet.hosts {
		described := result.Host{Name: h.Name, Machine: h.Hello.Machine, SameMachineAs: f.fleet.sharing(h)}
		for _, s := range f.timed {
			if s.host == h {
				described.Producers, described.Consumers, described.Clock = s.producers, s.consumers, s.describeClock()
			}
		}
		for _, n := range f.nodes {
			if n.host == h {
				described.Brokers, described.FileSystem = append(described.Brokers, n.id), h.Hello.FileSystem
			}
		}
		if described.Producers+described.Consumers+len(described.Brokers) > 0 {
			all = append(all, described)
		}
	}
	return all
}

func (s *share) describeClock() *result.HostClock {
	if s.before == nil || s.after == nil {
		return nil
	}
	return &result.HostClock{
		OffsetUs: micros(s.before.middle()), ErrorBeforeUs: micros(s.before.error()), ErrorAfterUs: micros(s.after.error()),
		DriftUs: micros(s.after.middle() - s.before.middle()), LateStartUs: micros(s.late),
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// errorBound returns the most by which any record's end-to-end time can be
// wrong, or nil if a clock that matters could not be measured.
func errorBound(shares []*share) *time.Duration {
	var worst time.Duration
	for _, from := range shares {
		for _, to := range shares {
			if from == to || from.producers == 0 || to.consumers == 0 {
				continue
			}
			if from.after == nil || to.after == nil {
				return nil
			}
			worst = max(worst, between(residual(*from.before, *from.after), residual(*to.before, *to.after)))
		}
	}
	return &worst
}

// judgeClocks records the bound, and takes out the end-to-end figures if it swamps the fastest group's.
func judgeClocks(measured *result.Result, bound *time.Duration) {
	median := measured.Latency.EndToEnd.P50
	for _, group := range measured.Groups {
		if group.EndToEnd != nil {
			median = min(median, group.EndToEnd.P50)
		}
	}
	clock := &result.Clock{Verdict: result.ClockWithheld}
	if bound != nil {
		clock.ErrorUs = new(micros(*bound))
		switch share := *clock.ErrorUs / float64(median); {
		case *bound == 0:
			clock.Verdict = result.ClockSingle
		case share <= flaggedShare:
			clock.Verdict = result.ClockBounded
		case share < withheldShare:
			clock.Verdict = result.ClockFlagged
		}
	}
	if measured.Latency.Clock = clock; clock.Verdict != result.ClockWithheld {
		return
	}
	measured.Latency.EndToEnd, measured.Histograms.EndToEnd = nil, latency.New()
	for i := range measured.Groups {
		measured.Groups[i].EndToEnd = nil
	}
}
