package rawclient

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Offset returns what ListOffsets finds for a timestamp.
func (c *Conn) Offset(p Partition, timestamp int64) (int64, error) {
	response, err := Call[*kmsg.ListOffsetsResponse](c, p.ListOffsets(timestamp))
	if err != nil {
		return -1, err
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, kerr.ErrorForCode(result.ErrorCode)
}

// Records decodes a fetched partition with franz-go, which checks each CRC.
func Records(fetched *kmsg.FetchResponseTopicPartition) ([]*kgo.Record, error) {
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, fetched, kgo.DefaultDecompressor(), nil)
	return decoded.Records, decoded.Err
}

// Log is all that consumers can see of a partition.
type Log struct {
	Start, End int64
	Records    []*kgo.Record
}

// ReadLog fetches a whole partition. It starts again if retention overtakes it.
func (c *Conn) ReadLog(p Partition) (log Log, err error) {
	if log.Start, err = c.Offset(p, Earliest); err != nil {
		return log, err
	}
	if log.End, err = c.Offset(p, Latest); err != nil {
		return log, err
	}
	for next := log.Start; next < log.End; {
		response, err := Call[*kmsg.FetchResponse](c, p.Fetch(next))
		if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
			return log, err
		}
		records, err := Records(&response.Topics[0].Partitions[0])
		if err != nil {
			if start, _ := c.Offset(p, Earliest); start > next {
				return c.ReadLog(p)
			}
			return log, fmt.Errorf("fetching offset %d: %w", next, err)
		}
		if len(records) == 0 || records[len(records)-1].Offset < next {
			return log, fmt.Errorf("a fetch finds nothing at offset %d, though the log ends at %d", next, log.End)
		}
		log.Records = append(log.Records, records...)
		next = records[len(records)-1].Offset + 1
	}
	return log, nil
}
