package workload

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/clientprops"
)

// Limits of a transaction.
const (
	// MaxTransactionRecords ends any transaction, because a producer keeps up to 16
	// bytes for each record until it knows when that was committed.
	MaxTransactionRecords = 10_000_000
	MinTransactionTime    = time.Millisecond
	// MaxTransactionTime and transactionSlack stay within the 15 minutes that Kafka allows by default.
	MaxTransactionTime = 10 * time.Minute
	MaxAbortShare      = 0.99

	// transactionSlack is how long a transaction may take to end before a broker aborts it.
	transactionSlack = time.Minute
)

// Transactions says how each producer divides its records. The zero value is not at all.
type Transactions struct {
	// A transaction ends once it has Records, or Time after its first, whichever is sooner. One may be 0.
	Records int           `json:"records,omitempty"`
	Time    time.Duration `json:"time_ns,omitempty"`
	// Aborts is the share of transactions that are aborted once their records are acknowledged.
	Aborts float64 `json:"aborts,omitempty"`
}

// On reports whether producers use transactions.
func (t Transactions) On() bool { return t.Records != 0 || t.Time != 0 }

// transactionLength returns how long a transaction is open, or 0 if that depends on the broker.
func (w *Workload) transactionLength() time.Duration {
	t := w.Transactions
	if t.Records == 0 || w.Rate == 0 {
		return t.Time
	}
	filled := time.Duration(math.Min(float64((t.Records-1)*w.Producers)/w.Rate, 2*MaxDuration.Seconds()) * float64(time.Second))
	if t.Time > 0 {
		return min(t.Time, filled)
	}
	return filled
}

// TransactionTimeout returns the transaction.timeout.ms that leaves room for any transaction of the run.
func (w *Workload) TransactionTimeout() time.Duration {
	length := w.transactionLength()
	if length == 0 && w.Rate == 0 {
		length = w.Warmup + w.Duration
	}
	return min(length, MaxTransactionTime) + transactionSlack
}

const transactionFields = "transaction-records transaction-time transaction-aborts"

func (w *Workload) checkTransactions() error {
	switch t := w.Transactions; {
	case t.Records < 0 || t.Records > MaxTransactionRecords:
		return w.refuse("transaction-records", "a transaction has from 1 to %d records, not %d", MaxTransactionRecords, t.Records)
	case t.Time != 0 && (t.Time < MinTransactionTime || t.Time > MaxTransactionTime):
		return w.refuse("transaction-time", "a transaction lasts from %v to %v, not %v", MinTransactionTime, MaxTransactionTime, t.Time)
	case !(t.Aborts >= 0 && t.Aborts <= MaxAbortShare):
		return w.refuse("transaction-aborts", "the share of aborts must be from 0 to %v, not %v", MaxAbortShare, t.Aborts)
	case !t.On() && t.Aborts > 0:
		return w.refuse(transactionFields, "a share of aborts needs transactions: give transaction-records or transaction-time")
	case !t.On():
		return nil
	case w.Backlog > 0:
		return w.refuse("backlog "+transactionFields, "a backlog cannot be written in transactions")
	}
	if length, most := w.transactionLength(), min(w.Duration, MaxTransactionTime); length > most {
		return w.refuse("rate duration producers "+transactionFields,
			"a transaction would be open for %v, and must end within %v: shorten it, or raise the rate or the duration", length.Round(time.Millisecond), most)
	}
	return nil
}

// transact makes a client's defaults those that transactions need, and refuses
// a given property that rules them out.
func (w *Workload) transact(config *clientprops.Config, given map[string]bool) error {
	config.Idempotent = config.Idempotent || !given["enable.idempotence"]
	if !given["isolation.level"] {
		config.IsolationLevel = clientprops.ReadCommitted
	}
	switch {
	case config.Acks != clientprops.AcksAll:
		return fmt.Errorf("transactions need acks=all, not acks=%s", config.Acks)
	case !config.Idempotent:
		return errors.New("transactions need enable.idempotence=true")
	case config.ProducerType == clientprops.FireAndForget:
		return errors.New("a transaction waits for every record's answer, so its producer cannot be fire-and-forget")
	case config.MaxBlockMs != clientprops.Unlimited:
		return errors.New("a transaction cannot drop a record that finds the buffer full: leave max.block.ms out")
	case config.IsolationLevel != clientprops.ReadCommitted && w.Transactions.Aborts > 0:
		return errors.New("with aborts the consumers need isolation.level=read_committed, or they would be given the aborted records")
	}
	return nil
}

// arguments returns the flags that give t.
func (t Transactions) arguments() []string {
	if !t.On() {
		return nil
	}
	return []string{
		"--transaction-records", strconv.Itoa(t.Records), "--transaction-time", t.Time.String(),
		"--transaction-aborts", strconv.FormatFloat(t.Aborts, 'f', -1, 64),
	}
}
