package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/core/disk"
)

// ErrDamaged reports a journal that has lost a round that it had flushed.
var ErrDamaged = errors.New("the journal is damaged")

// replay writes the copies in each volume back, and retires it. A crash during
// it leaves the same work to do again.
func (j *FS) replay() error {
	names, err := j.List(j.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if salt, isVolume := parseVolumeName(name); isVolume {
			if err := j.replayVolume(filepath.Join(j.dir, name), salt); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *FS) replayVolume(path string, salt uint32) error {
	bytes, err := disk.ReadFile(j.FS, path)
	if err != nil {
		return err
	}
	byPath, torn := map[string][]copied{}, -1
	for at := 0; at < len(bytes); {
		copies, size := readRound(bytes[at:], salt)
		switch {
		case size == 0 && torn < 0:
			torn = at
		// Each round was flushed before the next was written, so only the last can be torn.
		case size > 0 && torn >= 0:
			return fmt.Errorf("%w: %s at byte %d", ErrDamaged, path, torn)
		}
		for _, c := range copies {
			if !filepath.IsLocal(c.name) || c.position < 0 {
				return fmt.Errorf("%w: %s names %q", ErrDamaged, path, c.name)
			}
			byPath[filepath.Join(j.dir, c.name)] = append(byPath[filepath.Join(j.dir, c.name)], c)
		}
		at += max(size, blockSize)
	}
	for target, copies := range byPath {
		if err := j.restore(target, copies); err != nil {
			return err
		}
	}
	if err := j.flushAll(slices.Collect(maps.Keys(byPath))); err != nil {
		return err
	}
	return j.removeVolume(path)
}

// restore passes over a file that is gone. It stops at a copy that lies past the
// file's end, which the file's owner then finds to be short.
func (j *FS) restore(path string, copies []copied) error {
	target, err := j.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	size, err := target.Size()
	for _, c := range copies {
		if err != nil || c.position > size {
			break
		}
		err, size = target.WriteVectorAt([][]byte{c.content}, c.position), max(size, c.position+int64(len(c.content)))
	}
	return errors.Join(err, target.Close())
}
