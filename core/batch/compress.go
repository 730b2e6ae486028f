package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// xerialBlockSize is the one that Java's clients write.
const xerialBlockSize = 32 << 10

// compressor makes each codec's encoder when it is first needed.
type compressor struct {
	gzip  *gzip.Writer
	lz4   *lz4.Writer
	zstd  *zstd.Encoder
	block []byte
}

// appendLike appends records, compressed and framed as those of a batch are.
func (c *compressor) appendLike(to, records []byte, like Batch) (_ []byte, err error) {
	stream := func(w io.WriteCloser, reset func(io.Writer)) ([]byte, error) {
		out := bytes.NewBuffer(to)
		reset(out)
		_, err := w.Write(records)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
	switch like.Codec() {
	case Gzip:
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		return stream(c.gzip, c.gzip.Reset)
	case Snappy:
		return c.appendSnappy(to, records, like[HeaderSize:]), nil
	case LZ4:
		if c.lz4 == nil {
			// As Kafka writes them. A consumer allocates a block for each batch.
			c.lz4 = lz4.NewWriter(nil)
			if err := c.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
				return nil, err
			}
		}
		return stream(c.lz4, c.lz4.Reset)
	case Zstd:
		if c.zstd == nil {
			if c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(records, to), nil
	}
	return append(to, records...), nil
}

func (c *compressor) appendSnappy(to, records, like []byte) []byte {
	if len(like) < xerialHeaderSize || !bytes.HasPrefix(like, xerialMagic) {
		c.block = snappy.Encode(c.block[:cap(c.block)], records)
		return append(to, c.block...)
	}
	to = append(to, like[:xerialHeaderSize]...)
	for part := range slices.Chunk(records, xerialBlockSize) {
		c.block = snappy.Encode(c.block[:cap(c.block)], part)
		to = append(binary.BigEndian.AppendUint32(to, uint32(len(c.block))), c.block...)
	}
	return to
}
