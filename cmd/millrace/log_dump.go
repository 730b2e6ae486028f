package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/cmd/millrace/recordio"
	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/multiraft/inspect"
)

type dumpFlags struct {
	logFlags
	from, to    wholeFlag
	batchesOnly bool
}

func newLogDumpCommand() *cobra.Command {
	var flags dumpFlags
	command := &cobra.Command{
		Use:   "dump [DIR] [TOPIC | TOPIC-N]...",
		Short: "Print batches, transaction markers and records",
		Long: `Dump prints each intact batch that a stopped broker has stored, with its records: also those that consumers are not
shown, such as aborted ones. It names damage on standard error, goes on past it, and then exits with 1.
With --json each batch is one line, and its records have the form of "consume --json".

` + logArguments,
		Example: "  millrace log dump /var/lib/millrace orders-3 --from 1200 --to 1210\n  millrace log dump /var/lib/millrace/orders-3 --json | jq -c '.records[]'",
		RunE: func(command *cobra.Command, args []string) error {
			if flags.to.given && flags.to.value < flags.from.value {
				return usageError{errors.New("--to is below --from")}
			}
			selection, err := flags.open(command, args)
			if err != nil {
				return err
			}
			defer selection.Close()
			return explainInterruption(command.Context(), dumpLogs(command, selection, flags))
		},
	}
	flags.bind(command)
	bindWhole(command, &flags.from, "from", "", 0, 63, "start at `OFFSET`")
	bindWhole(command, &flags.to, "to", "", 0, 63, "end with `OFFSET`")
	command.Flags().BoolVar(&flags.batchesOnly, "no-records", false, "print only the batches")
	return command
}

var errDumpedEnough = errors.New("the last offset has been printed")

func dumpLogs(command *cobra.Command, s logSelection, flags dumpFlags) error {
	out, damaged := bufio.NewWriter(command.OutOrStdout()), slices.ContainsFunc(s.Findings, inspect.IsLoss)
	remark := func(lines string) { _, _ = io.WriteString(command.ErrOrStderr(), lines) }
	for _, f := range s.Findings {
		remark(describeFinding("", f))
	}
	for _, p := range s.partitions {
		d := dumper{out: out, partition: p, flags: flags, from: batch.Offset(flags.from.value), to: batch.Offset(flags.to.or(math.MaxInt64))}
		summary, err := s.Read(command.Context(), p, inspect.Reading{
			Skip: func(file string, end batch.Offset) bool { return s.skips(file) || end <= d.from },
			Visit: func(file string, position int64, b batch.Batch) error {
				switch {
				case b.BaseOffset() > d.to:
					return errDumpedEnough
				case b.NextOffset() <= d.from || s.skips(file):
					return nil
				}
				return d.print(file, position, b)
			},
		})
		if err == nil || errors.Is(err, errDumpedEnough) {
			err = out.Flush()
		}
		if remark(describeFindings(summary)); err != nil {
			return err
		}
		damaged = damaged || summary.Damaged
	}
	if damaged {
		return errDamagedData
	}
	return nil
}

// dumpedBatch is a line of `log dump --json`.
type dumpedBatch struct {
	inspect.Partition
	File          string           `json:"file"`
	Position      int64            `json:"position"`
	Bytes         int64            `json:"bytes"`
	BaseOffset    batch.Offset     `json:"base_offset"`
	LastOffset    batch.Offset     `json:"last_offset"`
	Count         int32            `json:"count"`
	Epoch         batch.Epoch      `json:"leader_epoch"`
	Compression   string           `json:"compression"`
	MaxTimestamp  batch.Timestamp  `json:"max_timestamp"`
	Producer      batch.ProducerID `json:"producer_id"`
	ProducerEpoch int16            `json:"producer_epoch"`
	Sequence      int32            `json:"base_sequence"`
	Transactional bool             `json:"transactional"`
	// Marker is "commit" or "abort", or "empty" for a control batch that has lost its record to compaction.
	Marker  string            `json:"marker,omitempty"`
	Records []json.RawMessage `json:"records"`
}

// dumper prints the batches of one partition.
type dumper struct {
	out       *bufio.Writer
	partition inspect.Partition
	flags     dumpFlags
	from, to  batch.Offset
	file      string
}

func (d *dumper) print(file string, position int64, b batch.Batch) error {
	dumped := dumpedBatch{
		Partition: d.partition, File: file, Position: position, Bytes: b.Size(), BaseOffset: b.BaseOffset(), LastOffset: b.NextOffset() - 1,
		Count: b.RecordCount(), Epoch: b.Epoch(), Compression: b.Codec().String(), MaxTimestamp: b.MaxTimestamp(),
		Producer: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Sequence: b.FirstSequence(), Transactional: b.Transactional(),
		Records: []json.RawMessage{},
	}
	switch marker, is := b.Marker(); {
	case is && marker.Commit:
		dumped.Marker = "commit"
	case is:
		dumped.Marker = "abort"
	case b.Control():
		dumped.Marker = "empty"
	}
	if d.flags.json {
		err := d.eachRecord(b, func(record *kgo.Record) {
			dumped.Records = append(dumped.Records, bytes.TrimSpace(recordio.Format{JSON: true}.Append(nil, record)))
		})
		if err != nil {
			return err
		}
		encoder := json.NewEncoder(d.out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(dumped)
	}
	text := dumped.text()
	if file != d.file {
		d.file, text = file, printable(d.partition.Name()+"/"+file)+"\n"+text
	}
	if _, err := d.out.WriteString(text); err != nil {
		return err
	}
	// The writer keeps an error for the next call.
	return d.eachRecord(b, func(record *kgo.Record) { _, _ = d.out.WriteString(dumpedRecordText(record)) })
}

// eachRecord shows the records that are asked for, each valid only during the call.
func (d *dumper) eachRecord(b batch.Batch, show func(*kgo.Record)) error {
	if d.flags.batchesOnly || b.Control() {
		return nil
	}
	var malformed error
	err := b.Records(func(r batch.Keyed, encoded []byte) bool {
		var decoded kmsg.Record
		if malformed = decoded.ReadFrom(encoded); malformed != nil || r.Offset < d.from || r.Offset > d.to {
			return malformed == nil
		}
		record := kgo.Record{
			Topic: d.partition.Topic, Partition: d.partition.Index, Offset: int64(r.Offset), Timestamp: time.UnixMilli(int64(r.Timestamp)),
			Key: decoded.Key, Value: decoded.Value,
		}
		for _, header := range decoded.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Key, Value: header.Value})
		}
		show(&record)
		return true
	})
	if err = errors.Join(err, malformed); err != nil {
		return fmt.Errorf("the records of the batch at offset %d of %s cannot be read: %w", b.BaseOffset(), d.partition.Name(), err)
	}
	return nil
}

func (b dumpedBatch) text() string {
	text := fmt.Sprintf("batch offsets=%d-%d count=%d position=%d bytes=%d epoch=%d compression=%s",
		b.BaseOffset, b.LastOffset, b.Count, b.Position, b.Bytes, b.Epoch, b.Compression)
	if b.Producer >= 0 {
		text += fmt.Sprintf(" producer=%d producer_epoch=%d sequence=%d", b.Producer, b.ProducerEpoch, b.Sequence)
	}
	if b.Marker != "" {
		text += " marker=" + b.Marker
	} else if b.Transactional {
		text += " transactional"
	}
	return text + "\n"
}

func dumpedRecordText(record *kgo.Record) string {
	quote := func(field []byte) string {
		if field == nil {
			return "null"
		}
		return strconv.Quote(string(field))
	}
	text := fmt.Sprintf("  offset=%d time=%s key=%s value=%s",
		record.Offset, record.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z"), quote(record.Key), quote(record.Value))
	for _, header := range record.Headers {
		text += fmt.Sprintf(" header %q=%s", header.Key, quote(header.Value))
	}
	return text + "\n"
}
