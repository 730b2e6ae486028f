package machine

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"iter"
	"path"
	"strconv"
	"strings"

	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/disk/simdisk"
	"github.com/millrace/millrace/experiments/faults/history"
)

// Unlimited is the room on a disk that is not full.
const Unlimited = simdisk.DefaultCapacity

// framingBytes is a batch's base offset and length, as Kafka lays them out.
const framingBytes = 12

// Extent is where a batch lies on a disk.
type Extent struct {
	Topic, Path     string
	Position, Bytes int64
}

// Flip names one bit of a file.
type Flip struct {
	Path     string
	Position int64
	Bit      uint
}

func (h *host) SetRoom(bytes int64, _ *None) error {
	files, _ := h.current()
	files.SetCapacity(Unlimited)
	free, err := files.FreeBytes("/")
	files.SetCapacity(Unlimited - free + bytes)
	return err
}

func (h *host) FlipBit(flip Flip, flipped *bool) error {
	files, _ := h.current()
	*flipped = files.FlipBit(flip.Path, flip.Position, flip.Bit) == nil
	return nil
}

func (h *host) Extents(_ None, extents *[]Extent) error {
	files, _ := h.current()
	for place, segments := range partitions(files) {
		for _, segment := range segments {
			for extent := range batches(files, segment) {
				extent.Topic = place.Topic
				*extents = append(*extents, extent)
			}
		}
	}
	return nil
}

func (h *host) Replicas(_ None, replicas *[]history.Replica) error {
	files, _ := h.current()
	for place, segments := range partitions(files) {
		replica := history.Replica{Place: place}
		for _, segment := range segments {
			for _, content := range batches(files, segment) {
				digest := fnv.New64a()
				_, _ = digest.Write(content)
				batch := history.Batch{Offset: -1, Bytes: len(content), Digest: digest.Sum64()}
				if len(content) >= framingBytes {
					batch.Offset = history.Offset(binary.BigEndian.Uint64(content))
				}
				replica.Batches = append(replica.Batches, batch)
			}
		}
		*replicas = append(*replicas, replica)
	}
	return nil
}

func (h *host) FlushAll(_ None, _ *None) (err error) {
	files, _ := h.current()
	for _, segments := range partitions(files) {
		for _, segment := range segments {
			file, failure := files.Open(segment)
			if failure != nil {
				return failure
			}
			err = errors.Join(err, file.Flush(), file.Close(), files.SyncDir(path.Dir(segment)))
		}
	}
	return errors.Join(err, files.SyncDir(dataDir))
}

// partitions yields the segment files of each partition, in order of offset. A
// running broker may delete any of them, so what cannot be read is passed over.
func partitions(files disk.FS) iter.Seq2[history.Place, []string] {
	return func(yield func(history.Place, []string) bool) {
		folders, _ := files.List(dataDir)
		for _, folder := range folders {
			topic, suffix, _ := strings.Cut(folder, "-")
			index, err := strconv.ParseInt(suffix, 10, 32)
			if topic != history.Topic && topic != history.TransactionTopic && topic != history.CompactedTopic || err != nil {
				continue
			}
			var segments []string
			names, _ := files.List(path.Join(dataDir, folder))
			for _, name := range names {
				if file := path.Join(dataDir, folder, name); isSegment(file) {
					segments = append(segments, file)
				}
			}
			if !yield(history.Place{Topic: topic, Partition: history.Partition(index)}, segments) {
				return
			}
		}
	}
}

// batches splits a segment by the lengths in it. Bytes that fit no length are
// one last batch, so every byte is yielded.
func batches(files disk.FS, segment string) iter.Seq2[Extent, []byte] {
	return func(yield func(Extent, []byte) bool) {
		rest, _ := disk.ReadFile(files, segment)
		for position := int64(0); len(rest) > 0; {
			size := int64(len(rest))
			if size >= framingBytes {
				size = min(size, framingBytes+int64(binary.BigEndian.Uint32(rest[8:])))
			}
			if !yield(Extent{Path: segment, Position: position, Bytes: size}, rest[:size]) {
				return
			}
			position, rest = position+size, rest[size:]
		}
	}
}
