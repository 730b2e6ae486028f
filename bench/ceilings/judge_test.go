package ceilings

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/bench/machine"
)

func exactly(value float64) *Figure { return Summarize([]float64{value}) }

// host has 4 cores, a disk of 1,000 MB/s that flushes in 400 µs, and 4,000 MB/s of loopback.
func host(name string) Host {
	return Host{
		Name: name, Machine: machine.Machine{Cores: 4},
		Disk: Disk{
			Buffered: exactly(600e6), Direct: exactly(1000e6), SocketToCache: exactly(2000e6), SocketToDisk: exactly(1000e6),
			FlushMicros: exactly(400), Flushes: exactly(2500), ParallelFlushes: exactly(10_000),
		},
		Loopback:   Path{exactly(4000e6), exactly(20)},
		Generators: []Generator{{"client", 100, exactly(2e6)}, {"raw", 100, exactly(30e6)}},
	}
}

// alone is a million records of 100 bytes a second, which fills nothing on a host.
func alone() Run {
	return Run{
		Driver: "raw", RecordSize: 100, Produced: 1e6, Consumed: 1e6, Replicas: 1, Partitions: 6, Flushed: true,
		Brokers: []Broker{{Cores: new(0.5)}}, Clients: []Clients{{Producers: 1, Consumers: 1, Cores: new(0.5)}},
	}
}

func TestTheBottleneckOnOneMachine(t *testing.T) {
	sync := func(r *Run, response time.Duration) {
		r.ClosedLoop, r.ResponseTime, r.Produced, r.Consumed = 1, response, 1/response.Seconds(), 0
	}
	for name, c := range map[string]struct {
		change func(*Run)
		want   Resource
		name   string
		share  float64 // 0 for none
		says   string
	}{
		"nothing is full":     {func(*Run) {}, NoneFound, "none found", 0, "nearest ceiling is the CPU (brokers and clients), at 25%"},
		"a rate that is held": {func(r *Run) { r.Produced, r.Offered, r.Held = 9e6, 9e6, true }, OfferedRate, "offered rate", 0, "disk, at 90%"},
		"a rate that is not":  {func(r *Run) { r.Produced, r.Offered = 9e6, 20e6 }, DiskWrites, "disk", 0.9, "900 MB/s of 1,000 MB/s"},
		"just short":          {func(r *Run) { r.Produced = 7.99e6 }, NoneFound, "none found", 0, "79%"},
		"replicas on one disk": {func(r *Run) { r.Produced, r.Replicas, r.Brokers = 3e6, 3, make([]Broker, 3) },
			DiskWrites, "disk", 0.9, "brokers' CPU was not measured"},
		"compression spares the disk": {func(r *Run) { r.Produced, r.BytesPerRecord = 9e6, 30 }, NoneFound, "none found", 0, ""},
		"the page cache":              {func(r *Run) { r.Produced, r.Flushed = 18e6, false }, DiskAndLoopback, "disk and loopback", 0.9, ""},
		"writeback":                   {func(r *Run) { r.Produced, r.Flushed = 10e6, false }, DiskWrites, "disk", 1, "page cache"},
		"a probe that was beaten":     {func(r *Run) { r.Produced = 20e6 }, NoneFound, "none found", 0, "beat the probe of the disk 2.0 times"},
		"many groups":                 {func(r *Run) { r.Consumed = 35e6 }, Loopback, "loopback", 0.9, ""},
		"a backlog":                   {func(r *Run) { r.Produced, r.Consumed = 0, 36e6 }, Loopback, "loopback", 0.9, ""},
		"many flushes":                {func(r *Run) { r.Flushes = new(9000.0) }, Flushes, "flush", 0.9, ""},
		"flushes of one log":          {func(r *Run) { r.Flushes, r.Partitions = new(2250.0), 1 }, Flushes, "flush", 0.9, ""},
		"the generator":               {func(r *Run) { r.Driver, r.Produced = "client", 1.8e6 }, LoadGenerator, "generator", 0.9, ""},
		"more generators":             {func(r *Run) { r.Driver, r.Produced, r.Clients[0].Producers = "client", 1.8e6, 4 }, NoneFound, "none found", 0, ""},
		"records of another size":     {func(r *Run) { r.Driver, r.Produced, r.RecordSize = "client", 1.8e6, 20 }, NoneFound, "none found", 0, ""},
		"busy clients":                {func(r *Run) { r.Clients[0].Cores = new(3.1) }, CPU, "CPU (clients)", 0.9, "brokers 0.50, clients 3.10."},
		"busy brokers and a full disk": {func(r *Run) { r.Brokers[0].Cores, r.Produced = new(3.1), 8.5e6 },
			CPU, "CPU (brokers)", 0.9, "also used 85% of the disk"},
		"a busy neighbour": {func(r *Run) { r.Busy = map[string]float64{"": 4} }, CPU, "CPU (other work)", 1, ""},
		"a broker that was not started": {func(r *Run) { r.Brokers[0].Cores, r.Busy = nil, map[string]float64{"": 4} },
			CPU, "CPU (brokers and other work)", 1, ""},
		"a broker elsewhere": {func(r *Run) { r.Produced, r.Brokers = 9e6, []Broker{{Host: Elsewhere}} }, NoneFound, "none found", 0, "were not measured"},
		"sync":               {func(r *Run) { r.Flushed = false; sync(r, 100*time.Microsecond) }, RoundTrips, "round trips", 0.2, "takes 20 µs."},
		"sync and flushed":   {func(r *Run) { sync(r, 600*time.Microsecond) }, Flushes, "flush (one in each round trip)", 0.7, "a flush 400 µs"},
		"sync and slow":      {func(r *Run) { sync(r, 42*time.Millisecond) }, RoundTrips, "round trips", 0.01, ""},
	} {
		run := alone()
		c.change(&run)
		got := Judge(&Ceilings{Hosts: []Host{host("")}}, run)
		if got.Bottleneck != c.want || got.Name != c.name || !strings.Contains(got.Why, c.says) ||
			(got.Share == nil) != (c.share == 0) || got.Share != nil && math.Abs(*got.Share-c.share) > 1e-6 {
			t.Errorf("%s: got %s, %q: %s", name, got.Bottleneck, got.Name, got.Why)
		}
	}
}

// fleet is a load host and three brokers, with links of 1,000 MB/s but for those that capped gives.
func fleet(capped func(from, to string) float64) (*Ceilings, Run) {
	measured, names := &Ceilings{}, []string{"load", "a", "b", "c"}
	for _, from := range names {
		measured.Hosts = append(measured.Hosts, host(from))
		for _, to := range names {
			if from != to {
				measured.Links = append(measured.Links, Link{from, to, Path{exactly(min(capped(from, to), 1000e6)), exactly(200)}})
			}
		}
	}
	run := alone()
	run.Produced, run.Consumed, run.Replicas, run.Clients[0].Host = 0.9e6, 1.8e6, 3, "load"
	run.Brokers = []Broker{{Host: "a"}, {Host: "b"}, {Host: "c"}}
	return measured, run
}

// The run writes 90 MB/s and two groups read it. Each broker leads a third.
func TestACappedLinkIsNamed(t *testing.T) {
	for want, c := range map[string]struct {
		from, to string // empty for any
		rate     float64
	}{
		"link from load to b": {"load", "b", 31e6},
		"link from a to c":    {"a", "c", 31e6},
		"link from c to load": {"c", "load", 62e6},
		"links from load":     {"load", "", 93e6},
		"links to load":       {"", "load", 186e6},
		"links to b":          {"", "b", 93e6},
		"links from a":        {"a", "", 124e6},
		"none found":          {"load", "b", 300e6},
	} {
		measured, run := fleet(func(from, to string) float64 {
			if (c.from == "" || c.from == from) && (c.to == "" || c.to == to) {
				return c.rate
			}
			return math.Inf(1)
		})
		got := Judge(measured, run)
		if got.Name != want || got.Share != nil && math.Abs(*got.Share-30.0/31) > 1e-6 {
			t.Errorf("want %s, got %s: %s", want, got.Name, got.Why)
		}
	}
}

func TestLinksThatAreCappedApartAreNotOneInterface(t *testing.T) {
	measured, run := fleet(func(from, _ string) float64 {
		if from == "load" {
			return 31e6
		}
		return math.Inf(1)
	})
	if got := Judge(measured, run); got.Name != "link from load to a" || strings.Contains(got.Why, "beat") {
		t.Errorf("%s: %s", got.Name, got.Why)
	}
}

func TestTrafficFollowsTheLeaders(t *testing.T) {
	_, run := fleet(func(_, _ string) float64 { return 0 })
	run.Replicas, run.Brokers[1].Leads = 2, 1
	got := trafficOf(run)
	for way, want := range map[route]float64{{"load", "b"}: 90e6, {"load", "a"}: 0, {"b", "a"}: 45e6, {"a", "b"}: 0, {"b", "load"}: 180e6} {
		if got.sent[way] != want {
			t.Errorf("%v carries %v, want %v", way, got.sent[way], want)
		}
	}
}

func TestAnyRunConservesBytesAndHasAVerdictThatCanBeSaved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"load", "a", "b", Elsewhere}
	for range 500 {
		measured, run := fleet(func(_, _ string) float64 { return float64(random.IntN(3)) * 1e8 })
		measured.Hosts[random.IntN(4)] = Host{Name: "a"} // with nothing measured
		run.Brokers, run.Clients = make([]Broker, 1+random.IntN(5)), make([]Clients, 1+random.IntN(3))
		for i := range run.Brokers {
			run.Brokers[i] = Broker{Host: names[random.IntN(4)], Leads: random.IntN(3)}
		}
		for i := range run.Clients {
			run.Clients[i] = Clients{Host: names[random.IntN(3)], Producers: random.IntN(3), Consumers: random.IntN(3)}
		}
		run.Replicas, run.Produced = 1+random.IntN(len(run.Brokers)), float64(random.IntN(3))*1e6
		run.ClosedLoop, run.Flushes = random.IntN(2), new(float64(random.IntN(2)))

		var sent, stored float64
		moved := trafficOf(run)
		for _, bytes := range moved.sent {
			sent += bytes
		}
		for _, bytes := range moved.stored {
			stored += bytes
		}
		if want := run.Produced * 100 * float64(run.Replicas); math.Abs(stored-want) > 1 || math.Abs(sent-want-run.Consumed*100) > 1 {
			t.Fatalf("%v sent and %v stored in %+v", sent, stored, run)
		}
		if encoded, err := json.Marshal(Judge(measured, run)); err != nil || strings.Contains(string(encoded), "NaN") || strings.Contains(string(encoded), "Inf") {
			t.Fatalf("%v: %s", err, encoded)
		}
	}
}

func TestNothingIsJudgedWithoutCeilingsOrRecords(t *testing.T) {
	if Judge(nil, alone()) != nil || Judge(&Ceilings{}, Run{}) != nil {
		t.Error("there is a verdict")
	}
}

func TestFiguresAndTheirTable(t *testing.T) {
	if Summarize(nil) != nil || Summarize([]float64{9, 1, 2}).Median != 2 {
		t.Error("the median of none or of three is wrong")
	}
	measured := Ceilings{Hosts: []Host{{Disk: Disk{Buffered: Summarize([]float64{400e6, 100e6, 200e6, 900e6})}, Notes: []string{"A note."}}}}
	text := strings.Join(strings.Fields(measured.Text()), " ")
	for _, want := range []string{"buffered then flushed 300 MB/s 100 MB/s 900 MB/s", "direct not measured", "A note."} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
}
