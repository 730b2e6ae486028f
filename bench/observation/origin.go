package observation

import (
	"time"

	"github.com/millrace/millrace/bench/machine"
)

// OriginFile is in a results folder that has a page of its own, and no runs.
const OriginFile = "origin.json"

// Origin is when, where and from what source something was measured. Its format has the version of a Set.
type Origin struct {
	SchemaVersion int             `json:"schema_version"`
	StartedAt     time.Time       `json:"started_at"`
	Machine       machine.Machine `json:"machine"`
	Build         machine.Build   `json:"build"`
}

// Now returns the origin of a measurement that this program begins.
func Now() *Origin {
	return &Origin{SchemaVersion, time.Now().UTC(), machine.Describe(), machine.DescribeBuild()}
}
