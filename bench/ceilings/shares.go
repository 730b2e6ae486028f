package ceilings

import (
	"fmt"
	"math"
)

// The units of a Share.
const (
	bytesUnit   = "bytes/s"
	flushesUnit = "flushes/s"
	recordsUnit = "records/s"
	coresUnit   = "cores"
)

// sizeTolerance is how far a run's records may differ in size from those of a
// generator's probe, for its rate to be their ceiling.
const sizeTolerance = 0.25

// reading is a share, and what bears on calling it the bottleneck.
type reading struct {
	Share
	// doubtful says that the run need not have waited for this resource even at its ceiling.
	doubtful bool
	remark   string // a sentence, or nothing
}

// survey gathers the readings of one run.
type survey struct {
	measured *Ceilings
	run      Run
	traffic  traffic
	readings []reading
}

func takeSurvey(measured *Ceilings, run Run) *survey {
	s := &survey{measured: measured, run: run, traffic: trafficOf(run)}
	for i := range measured.Hosts {
		host := &measured.Hosts[i]
		s.disk(host)
		s.flushes(host)
		s.loopback(host)
		s.cpu(host)
		s.generator(host)
		s.sharedLinks("links from "+host.Name, func(l Link) bool { return l.From == host.Name })
		s.sharedLinks("links to "+host.Name, func(l Link) bool { return l.To == host.Name })
	}
	for _, link := range measured.Links {
		s.add(NetworkLink, link.name(), s.traffic.sent[route{link.From, link.To}], median(link.Bandwidth), bytesUnit)
	}
	return s
}

// add notes a reading, and returns it to be amended before the next. A resource
// that was not used, or not measured, has no share.
func (s *survey) add(resource Resource, name string, used, ceiling float64, unit string) *reading {
	if !(used > 0 && ceiling > 0) || math.IsInf(used, 0) {
		return &reading{}
	}
	s.readings = append(s.readings, reading{Share: Share{resource, name, used, ceiling, unit, used / ceiling}})
	return &s.readings[len(s.readings)-1]
}

func median(figure *Figure) float64 {
	if figure == nil {
		return 0
	}
	return figure.Median
}

// on names a resource of a host.
func on(name string, host *Host) string {
	if host.Name == "" {
		return name
	}
	return name + " on " + host.Name
}

func (s *survey) disk(host *Host) {
	best := host.Disk.Buffered
	if median(host.Disk.Direct) > median(best) {
		best = host.Disk.Direct
	}
	found := s.add(DiskWrites, on("disk", host), s.traffic.stored[host.Name], median(best), bytesUnit)
	found.remark = unsteadiness(best)
	if !s.run.Flushed {
		found.doubtful = true
		found.remark += " No answer waited for a flush, so the page cache may have taken up some of this."
	}
}

// unsteadiness warns of a ceiling that its own repeats do not agree on.
func unsteadiness(figure *Figure) string {
	if figure == nil || figure.Max <= 1.5*figure.Min {
		return ""
	}
	return fmt.Sprintf(" That ceiling varied from %s to %s between repeats.", amount(figure.Min, bytesUnit), amount(figure.Max, bytesUnit))
}

func (s *survey) flushes(host *Host) {
	if s.run.Flushes == nil {
		return
	}
	var stored float64
	for _, broker := range s.run.Brokers {
		stored += s.traffic.stored[broker.Host] / float64(s.brokersOn(broker.Host))
	}
	// One log is flushed once at a time.
	ceiling := median(host.Disk.Flushes)
	if s.run.Partitions != 1 || min(s.brokersOn(host.Name), s.run.Replicas) > 1 {
		ceiling = max(ceiling, median(host.Disk.ParallelFlushes))
	}
	used := *s.run.Flushes * s.traffic.stored[host.Name] / stored
	s.add(Flushes, on("flush", host), used, ceiling, flushesUnit).doubtful = !s.run.Flushed
}

func (s *survey) brokersOn(host string) (count int) {
	for _, broker := range s.run.Brokers {
		if broker.Host == host {
			count++
		}
	}
	return count
}

func (s *survey) loopback(host *Host) {
	within := route{host.Name, host.Name}
	s.add(Loopback, on("loopback", host), s.traffic.sent[within], median(host.Loopback.Bandwidth), bytesUnit)
	combined := host.Disk.SocketToCache
	if s.run.Flushed {
		combined = host.Disk.SocketToDisk
	}
	found := s.add(DiskAndLoopback, on("disk and loopback", host), s.traffic.storedFrom[within], median(combined), bytesUnit)
	found.remark = unsteadiness(combined)
}

// sharedLinks reads several links of one host as one interface, which carries
// at least what the fastest of them did alone. Traffic well beyond that shows
// that they share no such limit.
func (s *survey) sharedLinks(name string, belongs func(Link) bool) {
	var used, fastest float64
	var count int
	for _, link := range s.measured.Links {
		if sent := s.traffic.sent[route{link.From, link.To}]; belongs(link) && link.Bandwidth != nil {
			used, fastest = used+sent, max(fastest, link.Bandwidth.Median)
			if sent > 0 {
				count++
			}
		}
	}
	if count > 1 && used <= disproved*fastest {
		s.add(NetworkLink, name, used, fastest, bytesUnit).remark = " These links are taken to share one interface."
	}
}

func (s *survey) cpu(host *Host) {
	var brokers, clients float64
	othersName := "other work"
	count := func(sum *float64, on string, cores *float64) {
		if on == host.Name && cores != nil {
			*sum += *cores
		}
	}
	for _, broker := range s.run.Brokers {
		count(&brokers, broker.Host, broker.Cores)
		if broker.Host == host.Name && broker.Cores == nil {
			othersName = "brokers and other work"
		}
	}
	for _, process := range s.run.Clients {
		count(&clients, process.Host, process.Cores)
	}
	used := max(brokers+clients, s.run.Busy[host.Name])
	others := used - brokers - clients

	// One party is named alone if it took about two thirds.
	const most = 0.65
	whose := "brokers and clients"
	switch {
	case clients >= most*used:
		whose = "clients"
	case brokers >= most*used:
		whose = "brokers"
	case others >= most*used:
		whose = othersName
	case others > min(brokers, clients):
		whose = "shared"
	}
	found := s.add(CPU, fmt.Sprintf("%s (%s)", on("CPU", host), whose), used, host.Machine.UsableCores(), coresUnit)
	separator := " In cores, that is: "
	for _, party := range []struct {
		name  string
		cores float64
	}{{"brokers", brokers}, {"clients", clients}, {othersName, others}} {
		if party.cores >= 0.005 {
			found.remark += fmt.Sprintf("%s%s %.2f", separator, party.name, party.cores)
			separator = ", "
		}
	}
	if found.remark != "" {
		found.remark += "."
	}
}

// generator credits every producer that can have a core with the rate of the
// one that was probed, which errs towards a small share.
func (s *survey) generator(host *Host) {
	if s.run.ClosedLoop > 0 {
		return
	}
	var here, all float64
	for _, process := range s.run.Clients {
		all += float64(process.Producers)
		if process.Host == host.Name {
			here += float64(process.Producers)
		}
	}
	for _, probe := range host.Generators {
		if probe.Driver == s.run.Driver && math.Abs(s.run.RecordSize/float64(probe.RecordSize)-1) <= sizeTolerance {
			ceiling := median(probe.Records) * min(here, max(host.Machine.UsableCores(), 1))
			found := s.add(LoadGenerator, on("generator", host), s.run.Produced*here/all, ceiling, recordsUnit)
			found.remark = " The driver is little faster against a sink that stores nothing, so the broker may be able to take more."
			return
		}
	}
}

// leastRoundTrip returns the microseconds that a record's answer must spend on
// the network, and in a flush, on the quickest way that there is. A replica's
// own round trip is left out, since not every acks waits for it.
func (s *survey) leastRoundTrip() (network, flush float64) {
	least := func(sofar *float64, figure *Figure) {
		if figure != nil && (*sofar == 0 || figure.Median < *sofar) {
			*sofar = figure.Median
		}
	}
	for _, process := range s.run.Clients {
		for _, host := range s.measured.Hosts {
			if process.Producers == 0 || s.brokersOn(host.Name) == 0 {
				continue
			}
			if s.run.Flushed {
				least(&flush, host.Disk.FlushMicros)
			}
			if host.Name == process.Host {
				least(&network, host.Loopback.RoundTripMicros)
			}
			for _, link := range s.measured.Links {
				if link.From == process.Host && link.To == host.Name {
					least(&network, link.RoundTripMicros)
				}
			}
		}
	}
	return network, flush
}
