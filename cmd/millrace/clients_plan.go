package main

import "github.com/twmb/franz-go/pkg/kadm"

// offsetPlan is the answer of a command that moves an offset in each of some
// partitions: a group's commit, or the start of the log.
type offsetPlan struct {
	DryRun     bool           `json:"dry_run"`
	Partitions []offsetChange `json:"partitions"`
}

type offsetChange struct {
	partitionName
	From *int64 `json:"from"` // nil if there was none
	To   int64  `json:"to"`
}

// carryOut moves the offsets, unless this is a dry run.
func (p offsetPlan) carryOut(move func(kadm.Offsets) error) (answer, error) {
	if p.DryRun {
		return p, nil
	}
	var offsets kadm.Offsets
	for _, change := range p.Partitions {
		offsets.AddOffset(change.Topic, change.Partition, change.To, -1)
	}
	if err := move(offsets); err != nil {
		return nil, err
	}
	return p, nil
}

func (p offsetPlan) text() string {
	text := printableTable([]string{"Topic", "Partition", "From", "To"}, 1, p.Partitions, func(c offsetChange) []any {
		return []any{c.Topic, c.Partition, c.From, c.To}
	})
	if p.DryRun {
		text += "This was a dry run: nothing was changed.\n"
	}
	return text
}
