package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a compression type, numbered as in the batch header.
type Codec int8

// The compression types of Kafka.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	// MaxExpandedBytes bounds the records of one batch once decompressed: 64
	// times the default limit on the batch itself.
	MaxExpandedBytes = 64 << 20
	// maxKeptScratch is the largest buffer that an idle expander keeps.
	maxKeptScratch = 4 << 20
)

var errExpandsTooFar = errors.New("the records expand past the limit")

// expander holds the decoders and the buffer for one batch at a time.
type expander struct {
	source  bytes.Reader
	scratch []byte
	gzip    gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
}

// expanders bounds the memory spent on decompression: callers wait their turn.
var expanders = func() chan *expander {
	idle := make(chan *expander, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- new(expander)
	}
	return idle
}()

// withRecords calls use with the batch's plain records, valid until it returns.
func (b Batch) withRecords(limit int, use func([]byte) error) error {
	if b.Codec() == None {
		return use(b[HeaderSize:])
	}
	e := <-expanders
	defer func() {
		e.source.Reset(nil)
		if cap(e.scratch) > maxKeptScratch {
			*e = expander{}
		}
		expanders <- e
	}()
	if err := e.expand(b.Codec(), b[HeaderSize:], min(limit, MaxExpandedBytes)); err != nil {
		return err
	}
	return use(e.scratch)
}

func (e *expander) expand(codec Codec, compressed []byte, limit int) (err error) {
	e.scratch = e.scratch[:0]
	e.source.Reset(compressed)
	switch codec {
	case Gzip:
		if err := e.gzip.Reset(&e.source); err != nil {
			return err
		}
		return e.readAll(&e.gzip, limit)
	case Snappy:
		return e.expandSnappy(compressed, limit)
	case LZ4:
		if e.lz4 == nil {
			e.lz4 = lz4.NewReader(nil)
		}
		e.lz4.Reset(&e.source)
		return e.readAll(e.lz4, limit)
	case Zstd:
		if e.zstd == nil {
			e.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxExpandedBytes))
			if err != nil {
				return err
			}
		}
		// As a stream, because DecodeAll copies all its output for each frame.
		if err = e.zstd.Reset(&e.source); err == nil {
			err = e.readAll(e.zstd, limit)
		}
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.Is(err, zstd.ErrWindowSizeExceeded) {
			return errExpandsTooFar
		}
		return err
	default:
		return fmt.Errorf("compression type %d is unknown", codec)
	}
}

func (e *expander) readAll(from io.Reader, limit int) error {
	const firstScratch = 64 << 10
	for {
		if used := len(e.scratch); used == cap(e.scratch) {
			e.scratch = slices.Grow(e.scratch, min(max(used, firstScratch), limit+1-used))
		}
		n, err := from.Read(e.scratch[len(e.scratch):cap(e.scratch)])
		e.scratch = e.scratch[:len(e.scratch)+n]
		switch {
		case len(e.scratch) > limit:
			return errExpandsTooFar
		case err == io.EOF: //nolint:errorlint // A wrapped EOF is a stream cut short.
			return nil
		case err != nil:
			return err
		}
	}
}

// Java's clients frame snappy as the xerial library does: this magic, two
// version numbers, then blocks that each follow a four-byte length.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderSize = 16

func (e *expander) expandSnappy(compressed []byte, limit int) error {
	if len(compressed) < xerialHeaderSize || !bytes.HasPrefix(compressed, xerialMagic) {
		return e.appendSnappyBlock(compressed, limit)
	}
	for rest := compressed[xerialHeaderSize:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if err := e.appendSnappyBlock(rest[4:end], limit); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

// appendSnappyBlock decodes strictly: the lenient decoder also takes S2
// blocks, which other languages' consumers could not read back.
func (e *expander) appendSnappyBlock(block []byte, limit int) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	used := len(e.scratch)
	if size > limit-used {
		return errExpandsTooFar
	}
	e.scratch = slices.Grow(e.scratch, size)[:used+size]
	_, err = snappy.DecodeStrict(e.scratch[used:], block)
	return err
}
