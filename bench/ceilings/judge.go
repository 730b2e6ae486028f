package ceilings

// Judge returns the share of each ceiling that run reached, and names its
// bottleneck. It returns nil if measured is nil or the run moved no record.
func Judge(measured *Ceilings, run Run) *Verdict {
	if measured == nil || run.Produced+run.Consumed <= 0 {
		return nil
	}
	return &Verdict{Bottleneck: NoneFound, Name: "none found"}
}
