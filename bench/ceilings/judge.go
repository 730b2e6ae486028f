package ceilings

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/bench/units"
)

const (
	// reached is the share from which a ceiling is said to hold a run back. A
	// run's bytes leave out headers, and queues form well before a resource is full.
	reached = 0.8
	// disproved is the share above which a run has shown that a probe's figure is no limit to it.
	disproved = 1.5
)

// precedence orders the resources when several ceilings are reached. A full
// link explains a run whatever else is busy, and the generator says more than
// the CPU that it burns. A full CPU comes before the disk and loopback, whose
// probes are themselves often held back by it.
var precedence = []Resource{NetworkLink, LoadGenerator, CPU, DiskWrites, Flushes, Loopback, DiskAndLoopback}

// Judge returns the share of each ceiling that run reached, and names its
// bottleneck. It returns nil if measured is nil or the run moved no record.
func Judge(measured *Ceilings, run Run) *Verdict {
	if measured == nil || !(run.Produced+run.Consumed > 0) {
		return nil
	}
	s := takeSurvey(measured, run)
	s.sort()

	var verdict Verdict
	full := s.full()
	switch {
	case run.Offered > 0 && run.Held:
		verdict = Verdict{Bottleneck: OfferedRate, Name: "offered rate"}
		verdict.Why = fmt.Sprintf("The run held the %s that it was offered.", amount(run.Offered, recordsUnit)) + s.nearest()
	case len(full) > 0:
		verdict = blame(full)
	case run.ClosedLoop > 0 && run.Produced > 0:
		verdict = s.closedLoop()
	default:
		verdict = Verdict{Bottleneck: NoneFound, Name: "none found"}
		verdict.Why = "No measured ceiling explains this rate." + s.nearest() +
			" The limit may be one thread, a lock, a buffer or the requests in flight."
	}
	verdict.Why += s.caveats()
	verdict.Shares = []Share{}
	for _, found := range s.readings {
		verdict.Shares = append(verdict.Shares, found.Share)
	}
	return &verdict
}

func (s *survey) sort() {
	slices.SortStableFunc(s.readings, func(a, b reading) int { return cmp.Compare(b.Share.Share, a.Share.Share) })
}

// full returns the ceilings that were reached, the likeliest bottleneck first.
func (s *survey) full() (full []reading) {
	for _, doubtful := range []bool{false, true} {
		for _, resource := range precedence {
			for _, found := range s.readings {
				share := found.Share.Share
				if found.Resource == resource && found.doubtful == doubtful && share >= reached && (share <= disproved || resource == CPU) {
					full = append(full, found)
				}
			}
		}
	}
	return full
}

func blame(full []reading) Verdict {
	first := full[0]
	why := fmt.Sprintf("The run used %s of the %s: %s of %s.", percent(first.Share.Share), first.Name,
		amount(first.Used, first.Unit), amount(first.Ceiling, first.Unit)) + first.remark
	if len(full) > 1 {
		why += fmt.Sprintf(" It also used %s of the %s.", percent(full[1].Share.Share), full[1].Name)
	}
	return Verdict{Bottleneck: first.Resource, Name: first.Name, Share: new(first.Share.Share), Why: why}
}

// closedLoop judges sync producers that filled nothing. Their rate is their
// number over the time of an answer, so the question is what that time is made of.
func (s *survey) closedLoop() Verdict {
	verdict := Verdict{Bottleneck: RoundTrips, Name: "round trips"}
	producers := float64(s.run.ClosedLoop)
	response := cmp.Or(s.run.ResponseTime.Seconds(), producers/s.run.Produced) * 1e6
	verdict.Why = fmt.Sprintf("With %s, each record waits for the answer to the one before, which took %s on average.",
		units.Plural(s.run.ClosedLoop, "sync producer"), units.Microseconds(response))
	network, flush := s.leastRoundTrip()
	if network == 0 {
		return verdict
	}
	verdict.Why += fmt.Sprintf(" A bare round trip takes %s", units.Microseconds(network))
	if flush > 0 {
		verdict.Why += fmt.Sprintf(", and a flush %s", units.Microseconds(flush))
	}
	verdict.Why += "."
	if flush >= response/2 {
		verdict.Bottleneck, verdict.Name = Flushes, "flush (one in each round trip)"
	}
	if found := s.add(RoundTrips, "round trips", s.run.Produced, producers*1e6/(network+flush), recordsUnit); found.Ceiling > 0 {
		verdict.Share = new(found.Share.Share)
	}
	s.sort()
	return verdict
}

// nearest names the largest share of a ceiling that the run did not disprove.
func (s *survey) nearest() string {
	for _, found := range s.readings {
		if found.Share.Share <= disproved {
			return fmt.Sprintf(" The nearest ceiling is the %s, at %s.", found.Name, percent(found.Share.Share))
		}
	}
	return ""
}

// caveats say what the verdict could not see.
func (s *survey) caveats() (text string) {
	for _, found := range s.readings {
		if found.Share.Share > disproved && found.Resource != CPU && !found.doubtful {
			text += fmt.Sprintf(" The run beat the probe of the %s %.1f times over, so that figure is not its ceiling.", found.Name, found.Share.Share)
			break
		}
	}
	for _, broker := range s.run.Brokers {
		if !slices.ContainsFunc(s.measured.Hosts, func(host Host) bool { return host.Name == broker.Host }) {
			return text + " The brokers' machines and the network to them were not measured."
		}
	}
	for _, broker := range s.run.Brokers {
		if _, known := s.run.Busy[broker.Host]; broker.Cores == nil && !known {
			return text + " The brokers' CPU was not measured."
		}
	}
	return text
}

// percent rounds down, so that it never claims a mark that was not reached.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9)) }

// amount writes a value in one of the units of a Share.
func amount(value float64, unit string) string {
	switch unit {
	case bytesUnit:
		return units.Rate(value/1e6) + " MB/s"
	case coresUnit:
		return fmt.Sprintf("%.2f cores", value)
	}
	return units.Rate(value) + " " + unit
}

// String writes a share for people: "disk 42% (420 MB/s of 1,000 MB/s)".
func (s Share) String() string {
	return fmt.Sprintf("%s %s (%s of %s)", s.Name, percent(s.Share), amount(s.Used, s.Unit), amount(s.Ceiling, s.Unit))
}
