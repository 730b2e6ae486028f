package checker

import "github.com/millrace/millrace/experiments/faults/history"

// checkRecovery requires a cluster that ends up doing all that it was asked.
func checkRecovery(h *history.History, report *Report) {
	for _, crash := range h.Crashes {
		report.addf(Crashed, "%s", crash.Text)
	}
	for _, stall := range h.Stalls {
		report.addf(Unrecovered, "%s", stall.Text)
	}
	for partition := range history.Partition(h.Partitions) {
		if finalLog(h, partition) == nil {
			report.addf(Unrecovered, "partition %d was not read at the end", partition)
		}
	}
	for _, send := range h.Sends {
		switch {
		case !send.Producer.Idempotent || send.Acknowledged:
		case send.Error != "":
			report.addf(Refused, "%q failed, though its producer retries without limit: %s", send.Value, send.Error)
		default:
			report.addf(Unrecovered, "%q was never acknowledged in partition %d", send.Value, send.Partition)
		}
	}
}
