package journal

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/millrace/millrace/core/disk"
)

// file keeps track of whether all that it has yet to flush is one run of appended bytes.
type file struct {
	disk.File
	journal *FS
	// name is path from the journal's folder, or empty if the file is never journalled.
	path, name string

	// flushing is held through a flush, and through a change that is no append.
	flushing sync.Mutex
	// syncing is held from the start of the file's own flush until its outcome is noted.
	syncing sync.Mutex
	mu      sync.Mutex
	// end follows the last write, or is -1. If appending is set, all before durable
	// survives a power loss, and all from there to end was appended.
	durable, end int64
	appending    bool
}

func (j *FS) adopt(path string, open func(string) (disk.File, error)) (disk.File, error) {
	opened, err := open(path)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened, journal: j, path: path, end: -1}
	if name, inside := strings.CutPrefix(path, j.dir+string(filepath.Separator)); inside && strings.HasSuffix(name, j.suffix) && len(name) <= maxName {
		f.name = name
		j.mu.Lock()
		defer j.mu.Unlock()
		j.handles[path] = append(j.handles[path], f)
	}
	return f, nil
}

func (f *file) Close() error {
	if j := f.journal; f.name != "" {
		j.mu.Lock()
		if j.handles[f.path] = slices.DeleteFunc(j.handles[f.path], func(open *file) bool { return open == f }); len(j.handles[f.path]) == 0 {
			delete(j.handles, f.path)
		}
		j.mu.Unlock()
	}
	return f.File.Close()
}

func (f *file) WriteVectorAt(parts [][]byte, position int64) error {
	if f.name == "" {
		return f.File.WriteVectorAt(parts, position)
	}
	end := position
	for _, part := range parts {
		end += int64(len(part))
	}
	f.mu.Lock()
	follows := position == f.end
	f.mu.Unlock()
	if !follows {
		return f.rewrite(end, func() error { return f.File.WriteVectorAt(parts, position) })
	}
	err := f.File.WriteVectorAt(parts, position)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.end = end; err != nil {
		f.end, f.appending = -1, false
	}
	return err
}

func (f *file) Truncate(size int64) error {
	return f.rewrite(-1, func() error { return f.File.Truncate(size) })
}

// rewrite makes a change that is not known to be an append, and ends at end.
func (f *file) rewrite(end int64, change func() error) error {
	f.flushing.Lock()
	defer f.flushing.Unlock()
	err := f.journal.forget(f.path, false)
	if err == nil {
		err = change()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.end, f.appending = end, false; err != nil {
		f.end = -1
	}
	return err
}

func (f *file) Flush() error {
	j := f.journal
	if f.name == "" {
		return j.flushItself(f.path, f.File)
	}
	f.flushing.Lock()
	defer f.flushing.Unlock()
	crowded := j.crowded()
	defer j.flushing.Add(-1)
	f.mu.Lock()
	from, to, appending := f.durable, f.end, f.appending
	f.mu.Unlock()

	var err error
	if !crowded || !appending || to <= from || to-from > MaxCopied || !j.copy(f, from, to) {
		f.syncing.Lock()
		err = j.flushItself(f.path, f.File)
		f.syncing.Unlock()
		// Only writes at the end of the file are appends.
		if err == nil && !appending && to >= 0 {
			size, failure := f.Size()
			f.mu.Lock()
			appending = failure == nil && size <= f.end
			f.mu.Unlock()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.durable, f.appending = to, appending && err == nil && f.end >= 0
	return err
}
