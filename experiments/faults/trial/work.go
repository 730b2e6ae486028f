package trial

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/experiments/faults/history"
)

// Every run goes on until it has at least so many faults, records acknowledged at
// acks=all, and transactions whose commit or abort was acknowledged.
const (
	MinFaults       = 3
	MinAcknowledged = 10_000
	MinTransactions = 200
)

// Shortfall says how a run's transactions are too few, or too alike, to show an anomaly.
func Shortfall(c history.TransactionCounts) error {
	switch {
	case c.Finished() < MinTransactions:
		return fmt.Errorf("%d transactions are finished, of %d", c.Finished(), MinTransactions)
	case min(c.Committed[0], c.Committed[1]) == 0:
		return errors.New("a version of the protocol has no transaction committed")
	case min(c.Aborted, c.WithOffsets, c.Zombies, c.Deserted) == 0:
		return fmt.Errorf("a kind of transaction is missing from %+v", c)
	}
	return nil
}
