package ceilings

import "time"

// Run is what Judge needs to know of a run. Rates are means over its measured window.
type Run struct {
	Driver     string  // "client" or "raw"
	RecordSize float64 // mean bytes of value
	// Produced and Consumed are records a second. Consumed is the sum over all groups.
	Produced, Consumed float64
	// BytesPerRecord is batch bytes over records: what a record takes on the
	// wire and on disk. If it is 0, RecordSize stands in.
	BytesPerRecord float64
	Replicas       int
	Partitions     int // over all topics, or 0 if unknown

	// Flushed says that an acknowledgement waited for a flush.
	Flushed bool
	// Flushes is the sum over the brokers of flushes a second, or nil if they do not tell.
	Flushes *float64

	// Offered is the fixed rate in records a second, or 0 for flat out. Held says that it was held.
	Offered float64
	Held    bool
	// ClosedLoop is the number of sync producers that ran flat out and waited for
	// answers, or 0. ResponseTime is their mean produce latency.
	ClosedLoop   int
	ResponseTime time.Duration

	// Brokers has one entry for each broker. Clients has one for each process of clients.
	Brokers []Broker
	Clients []Clients
	// Busy is, by host name, the cores that were at work on anything: the growth
	// of machine.BusyCPU. It may lack any host.
	Busy map[string]float64
}

// Elsewhere is the Host of a broker on a machine that was not measured, such as
// one of a running cluster that is not reached over loopback.
const Elsewhere = "(elsewhere)"

// Broker is where one broker ran.
type Broker struct {
	Host  string   // a Host.Name, or Elsewhere
	Cores *float64 // CPU seconds a second, or nil if unknown
	Leads int      // partitions; if no broker has any, they are taken to be spread evenly
}

// Clients is one process of producers and consumers.
type Clients struct {
	Host                 string // a Host.Name
	Producers, Consumers int    // Consumers counts those of every group
	Cores                *float64
}

// Resource is a kind of thing that can hold a run back.
type Resource string

// The resources. Only a Verdict's Bottleneck can be one of the last two.
const (
	DiskWrites      Resource = "disk"
	Flushes         Resource = "flush"
	Loopback        Resource = "loopback"
	DiskAndLoopback Resource = "disk-and-loopback"
	NetworkLink     Resource = "link"
	CPU             Resource = "cpu"
	LoadGenerator   Resource = "generator"
	RoundTrips      Resource = "round-trips"
	OfferedRate     Resource = "offered-rate"
	NoneFound       Resource = "none"
)

// Share is how much of one ceiling a run reached.
type Share struct {
	Resource Resource `json:"resource"`
	Name     string   `json:"name"` // such as "disk" or "link from load to broker-1"
	Used     float64  `json:"used"`
	Ceiling  float64  `json:"ceiling"`
	Unit     string   `json:"unit"`  // "bytes/s", "flushes/s", "records/s" or "cores"
	Share    float64  `json:"share"` // Used over Ceiling; above 1 if the run beat the probe
}

// Verdict says what held a run back.
type Verdict struct {
	Bottleneck Resource `json:"bottleneck"`
	Name       string   `json:"name"`        // a few words for a table, such as "CPU (clients)" or "none found"
	Share      *float64 `json:"share"`       // of the bottleneck's ceiling, if it has one
	Why        string   `json:"explanation"` // whole sentences, with the evidence
	Shares     []Share  `json:"shares"`      // the largest first
}
