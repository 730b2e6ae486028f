package aborted

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"sort"
	"strconv"
	"strings"

	"github.com/millrace/millrace/core/batch"
	"github.com/millrace/millrace/core/disk"
	"github.com/millrace/millrace/core/segmentlog"
)

// A file is named by the number of its first entry, and holds up to fileEntries:
//
//	producer 8 | first offset 8 | marker's offset 8 | stable offset 8 | CRC-32C 4
//
// The CRC starts from the entry's number, so one in the wrong place is damage too.
// Whatever lies past the list's end was left by a crash, and is written over.
const (
	suffix      = ".aborted"
	fileEntries = 1 << 14
	entrySize   = 36
	checksumAt  = 32
	// scanEntries is how many are read at once.
	scanEntries = 128
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Folder is a partition's folder.
type Folder struct {
	Files disk.FS
	Dir   string
}

func fileStart(entry int64) int64 { return entry - entry%fileEntries }
func fileEnd(entry int64) int64   { return fileStart(entry) + fileEntries }

func (f Folder) path(entry int64) string {
	return filepath.Join(f.Dir, fmt.Sprintf("%020d%s", fileStart(entry), suffix))
}

func (t Transaction) appendTo(encoded []byte, entry int64) []byte {
	for _, field := range [...]int64{int64(t.Producer), int64(t.First), int64(t.Marker), int64(t.Stable)} {
		encoded = binary.BigEndian.AppendUint64(encoded, uint64(field))
	}
	return binary.BigEndian.AppendUint32(encoded, crc32.Update(uint32(entry), castagnoli, encoded[len(encoded)-checksumAt:]))
}

func decode(encoded []byte, entry int64) (t Transaction, intact bool) {
	field := func(i int) batch.Offset { return batch.Offset(binary.BigEndian.Uint64(encoded[8*i:])) }
	t = Transaction{Producer: batch.ProducerID(field(0)), First: field(1), Marker: field(2), Stable: field(3)}
	return t, crc32.Update(uint32(entry), castagnoli, encoded[:checksumAt]) == binary.BigEndian.Uint32(encoded[checksumAt:])
}

// write stores transactions durably, from an entry's number on.
func (f Folder) write(entry int64, transactions []Transaction) error {
	for len(transactions) > 0 {
		fitting := transactions[:min(int64(len(transactions)), fileEnd(entry)-entry)]
		var encoded []byte
		for i, t := range fitting {
			encoded = t.appendTo(encoded, entry+int64(i))
		}
		if err := f.writeFile(entry, encoded); err != nil {
			return err
		}
		entry, transactions = entry+int64(len(fitting)), transactions[len(fitting):]
	}
	return nil
}

func (f Folder) writeFile(entry int64, encoded []byte) error {
	open, fresh := f.Files.Open, entry == fileStart(entry)
	if fresh {
		open = f.Files.Create
	}
	file, err := open(f.path(entry))
	if err != nil {
		return missingIsDamage(err)
	}
	err = errors.Join(file.WriteVectorAt([][]byte{encoded}, entry%fileEntries*entrySize), file.Flush(), file.Close())
	if err == nil && fresh {
		err = f.Files.SyncDir(f.Dir)
	}
	return err
}

func missingIsDamage(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", segmentlog.ErrDamaged, err)
	}
	return err
}

// scan shows visit the entries between two numbers, from the first whose marker
// is at least an offset, until it returns false.
func (f Folder) scan(from, to int64, marker batch.Offset, visit func(Transaction) bool) (err error) {
	r := reader{Folder: f}
	defer r.close()
	var read []Transaction
	at := from + int64(sort.Search(int(to-from), func(i int) bool {
		if err == nil {
			read, err = r.read(from+int64(i), 1)
		}
		return err != nil || read[0].Marker >= marker
	}))
	for ; err == nil && at < to; at += int64(len(read)) {
		read, err = r.read(at, min(scanEntries, to-at, fileEnd(at)-at))
		for _, t := range read {
			if !visit(t) {
				return nil
			}
		}
	}
	return err
}

// reader keeps open the file that it last read.
type reader struct {
	Folder
	file  disk.File
	start int64
}

// read returns count entries, which must be in one file.
func (r *reader) read(entry, count int64) (read []Transaction, err error) {
	if r.file == nil || r.start != fileStart(entry) {
		r.close()
		file, err := r.Files.Open(r.path(entry))
		if err != nil {
			return nil, missingIsDamage(err)
		}
		r.file, r.start = file, fileStart(entry)
	}
	encoded := make([]byte, count*entrySize)
	n, err := r.file.ReadAt(encoded, entry%fileEntries*entrySize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for i := range count {
		t, intact := decode(encoded[i*entrySize:], entry+i)
		if !intact || int64(n) < (i+1)*entrySize {
			return nil, fmt.Errorf("%w: %s at byte %d", segmentlog.ErrDamaged, r.path(entry), (entry+i)%fileEntries*entrySize)
		}
		read = append(read, t)
	}
	return read, nil
}

func (r *reader) close() {
	if r.file != nil {
		_ = r.file.Close() // It was only read.
		r.file = nil
	}
}

// Check reports as segmentlog.ErrDamaged a file of the list that is missing or short.
func (l List) Check(folder Folder) error {
	r := reader{Folder: folder}
	defer r.close()
	for at := l.From; at < l.To; at = fileEnd(at) {
		if _, err := r.read(min(fileEnd(at), l.To)-1, 1); err != nil {
			return err
		}
	}
	return nil
}

// Sweep deletes the files that are no part of the list, which must be durable.
func (l List) Sweep(folder Folder) error {
	names, err := folder.Files.List(folder.Dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		digits, ours := strings.CutSuffix(name, suffix)
		if start, err := strconv.ParseInt(digits, 10, 64); ours && err == nil && (start < l.From || start >= l.To) {
			if err := folder.Files.Remove(filepath.Join(folder.Dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
