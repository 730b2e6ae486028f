package records

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/millrace/millrace/core/batch"
)

// A command is JSON, unless it only commits offsets. Those are most of the log,
// and JSON would be a fifth of their cost. With strings and numbers as Kafka's
// varint types:
//
//	1 | group | count | (topic | partition | topic id 16 | image | offset | epoch | metadata | committed | expires)...
const commitFormat = 1

// guestFormat precedes a command of the guest's.
const guestFormat = 2

// ForGuest returns a command of the Store's Guest as Apply takes it.
func ForGuest(command []byte) []byte { return append([]byte{guestFormat}, command...) }

// Encode returns the command as Apply takes it.
func (c *Command) Encode() []byte {
	if c.Generation != nil || c.Roster != nil || len(c.Hold)+len(c.Remove)+len(c.Expire) > 0 || c.Delete || c.DeleteIfBare || c.End != nil || c.ForgetEndsBefore != 0 {
		encoded, _ := json.Marshal(c)
		return encoded
	}
	const usualSize = 128
	encoded := kbin.AppendVarint(kbin.AppendVarintString(append(make([]byte, 0, usualSize), commitFormat), c.Group), int32(len(c.Commit)))
	for _, o := range c.Commit {
		encoded = kbin.AppendUuid(kbin.AppendVarint(kbin.AppendVarintString(encoded, o.Topic), o.Partition), o.TopicID)
		encoded = kbin.AppendVarint(kbin.AppendVarlong(kbin.AppendVarlong(encoded, int64(o.Image)), int64(o.Offset)), int32(o.Epoch))
		encoded = kbin.AppendVarlong(kbin.AppendVarlong(kbin.AppendVarintString(encoded, o.Metadata), int64(o.Committed)), int64(o.Expires))
	}
	return encoded
}

func (c *Command) decode(encoded []byte) error {
	if len(encoded) == 0 || encoded[0] != commitFormat {
		return json.Unmarshal(encoded, c)
	}
	r := kbin.Reader{Src: encoded[1:]}
	c.Group = r.VarintString()
	for count := r.Varint(); count > 0 && r.Ok(); count-- {
		c.Commit = append(c.Commit, Offset{
			Key: Key{r.VarintString(), r.Varint()}, TopicID: r.Uuid(), Image: uint64(r.Varlong()), Offset: batch.Offset(r.Varlong()),
			Epoch: batch.Epoch(r.Varint()), Metadata: r.VarintString(), Committed: batch.Timestamp(r.Varlong()), Expires: batch.Timestamp(r.Varlong()),
		})
	}
	return r.Complete()
}
