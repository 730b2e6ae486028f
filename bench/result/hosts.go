package result

import (
	"fmt"

	"github.com/millrace/millrace/bench/machine"
)

// Host is one machine of a run that was spread over agents.
type Host struct {
	// Name is its role and number in the hosts file, such as "load-1" or "broker-2".
	Name    string          `json:"name"`
	Machine machine.Machine `json:"machine"`
	// SameMachineAs names the hosts whose agents run under the same kernel, and so share its cores.
	SameMachineAs []string `json:"same_machine_as,omitempty"`

	Producers int        `json:"producers"`
	Consumers int        `json:"consumers"`
	Clock     *HostClock `json:"clock"` // of a host with clients

	Brokers    []int32 `json:"brokers,omitempty"` // their ids
	FileSystem string  `json:"file_system,omitempty"`
}

// HostClock is a load host's monotonic clock against the coordinator's, in microseconds.
type HostClock struct {
	// OffsetUs was measured before the run, and corrected for. The clocks count
	// from when each process started, so its size says nothing of the time of day.
	OffsetUs      float64 `json:"offset_us"`
	ErrorBeforeUs float64 `json:"error_before_us"`
	ErrorAfterUs  float64 `json:"error_after_us"`
	DriftUs       float64 `json:"drift_us"` // the offset after the run, less that before
	// LateStartUs is how long after the common start the host heard of it, or 0.
	LateStartUs float64 `json:"late_start_us"`
}

// ClockVerdict says how far end-to-end times between hosts can be trusted.
type ClockVerdict string

// The verdicts, by the error bound as a share of the median.
const (
	ClockSingle   ClockVerdict = "one-clock" // every producer and consumer was on one host
	ClockBounded  ClockVerdict = "bounded"   // at most a tenth
	ClockFlagged  ClockVerdict = "flagged"   // under a half
	ClockWithheld ClockVerdict = "withheld"  // more, or unknown: the end-to-end figures are null
)

// Clock qualifies the end-to-end latency of a run on agents.
type Clock struct {
	// ErrorUs is the most by which any end-to-end time can be wrong, in either direction.
	ErrorUs *float64     `json:"error_us"`
	Verdict ClockVerdict `json:"verdict"`
}

// Warning returns a sentence for the reader of a flagged or withheld figure, and else nothing. c may be nil.
func (c *Clock) Warning() string {
	switch {
	case c == nil || c.Verdict != ClockFlagged && c.Verdict != ClockWithheld:
		return ""
	case c.ErrorUs == nil:
		return "End-to-end latency is withheld: the hosts' clocks could not be compared after the run."
	case c.Verdict == ClockWithheld:
		return fmt.Sprintf("End-to-end latency is withheld: the hosts' clocks agree only to ±%.0f µs, half of its median or more.", *c.ErrorUs)
	}
	return fmt.Sprintf("End-to-end latency is uncertain: the hosts' clocks agree only to ±%.0f µs, over a tenth of its median.", *c.ErrorUs)
}
