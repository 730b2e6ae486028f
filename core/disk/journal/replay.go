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

// replay writes the copies in the volumes back, and retires those. A crash during
// it leaves the same work to do again.
func (j *FS) replay() error {
	names, err := j.List(j.dir)
	if err != nil {
		return err
	}
	var volumes []string
	byPath := map[string][]copied{}
	for _, name := range names {
		if salt, isVolume := parseVolumeName(name); isVolume {
			volumes = append(volumes, filepath.Join(j.dir, name))
			if err := j.readVolume(volumes[len(volumes)-1], salt, byPath); err != nil {
				return err
			}
		}
	}
	for target, copies := range byPath {
		if err := j.restore(target, copies); err != nil {
			return err
		}
	}
	if err := j.flushAll(slices.Collect(maps.Keys(byPath))); err != nil {
		return err
	}
	for _, path := range volumes {
		if err := j.removeVolume(path); err != nil {
			return err
		}
	}
	// A process that was killed may have removed a volume, and not made that durable.
	return j.SyncDir(j.dir)
}

func (j *FS) readVolume(path string, salt uint32, byPath map[string][]copied) error {
	bytes, err := disk.ReadFile(j.FS, path)
	if err != nil {
		return err
	}
	for at, torn := 0, -1; at < len(bytes); {
		copies, size := readRound(bytes[at:], salt)
		first := size == 0 && torn < 0
		if first {
			torn = at
		}
		// Each round was flushed before the next was written, so only the last can be torn.
		if size > 0 && torn >= 0 || first && !couldBeTorn(bytes[at:], salt) {
			return fmt.Errorf("%w: %s at byte %d", ErrDamaged, path, torn)
		}
		for _, c := range copies {
			switch target := filepath.Join(j.dir, c.name); {
			case !filepath.IsLocal(c.name) || c.position < voidPosition:
				return fmt.Errorf("%w: %s names %q", ErrDamaged, path, c.name)
			case c.position == voidPosition:
				delete(byPath, target)
			default:
				byPath[target] = append(byPath[target], c)
			}
		}
		at += max(size, blockSize)
	}
	return nil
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
