package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/core/buffer"
	"github.com/millrace/millrace/core/disk"
)

const (
	// A volume is retired at maxVolumeBytes, or volumeTime after its first copy.
	maxVolumeBytes, volumeTime = 32 << 20, 5 * time.Second
	// With maxVolumes that cannot be retired yet, files flush themselves.
	maxVolumes = 2
	// retireFlushes of the slots, at most, go to retiring.
	retireFlushes = maxFlushes / 4
)

// volume is one journal file.
type volume struct {
	path  string
	salt  uint32
	timer *time.Timer

	// Under committing. After a failure nothing more is written.
	file    disk.File
	written int64
	failure error

	// Under mu. next gathers copies while the round before it is written.
	paths  map[string]bool
	next   *round
	bytes  int
	sealed bool
}

// round is the copies that share one write and one flush.
type round struct {
	bytes []byte
	done  chan struct{}
	err   error
}

// copy makes a file's bytes between two positions durable in the journal, if it can.
func (j *FS) copy(f *file, from, to int64) bool {
	content := buffer.Get(int(to - from))
	defer content.Release()
	if n, _ := f.ReadAt(content.Bytes, from); n < len(content.Bytes) {
		return false
	}
	v, r, first := j.join(f, from, content.Bytes)
	if r == nil {
		return false
	}
	if first {
		j.commit(v)
	}
	if <-r.done; r.err == nil {
		j.copied.Add(1)
	}
	return r.err == nil
}

// join adds a copy to the next round, which the first to join must commit.
func (j *FS) join(f *file, position int64, content []byte) (v *volume, r *round, first bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || len(j.failed) > 0 || !slices.Contains(j.handles[f.path], f) {
		return nil, nil, false
	}
	if n := len(j.volumes); n == 0 || j.volumes[n-1].sealed {
		if n >= maxVolumes {
			return nil, nil, false
		}
		j.startVolume()
	}
	v = j.volumes[len(j.volumes)-1]
	if first = v.next == nil; first {
		v.next, v.bytes = &round{bytes: make([]byte, roundHeader, blockSize), done: make(chan struct{})}, v.bytes+blockSize
	}
	v.next.bytes = appendCopy(v.next.bytes, copied{f.name, position, content})
	v.paths[f.path] = true
	if v.bytes += copyHeader + len(f.name) + len(content); v.bytes >= maxVolumeBytes {
		v.sealed = true
		v.timer.Reset(0)
	}
	return v, v.next, first
}

// startVolume needs mu.
func (j *FS) startVolume() {
	j.numbered++
	v := &volume{salt: rand.Uint32(), paths: map[string]bool{}}
	v.path = filepath.Join(j.dir, volumeName(j.numbered, v.salt))
	v.timer = time.AfterFunc(volumeTime, func() {
		j.mu.Lock()
		closed := j.closed
		j.mu.Unlock()
		// Until it succeeds, files flush themselves, and meet their own errors.
		if !closed && j.retire() != nil {
			v.timer.Reset(volumeTime)
		}
	})
	j.volumes = append(j.volumes, v)
}

// commit writes and flushes a volume's next round, if it has one.
func (j *FS) commit(v *volume) {
	j.committing.Lock()
	defer j.committing.Unlock()
	j.mu.Lock()
	r := v.next
	v.next = nil
	j.mu.Unlock()
	if r == nil {
		return
	}
	if v.failure == nil {
		v.failure = j.write(v, sealRound(r.bytes, v.salt))
	}
	r.err = v.failure
	close(r.done)
}

func (j *FS) write(v *volume, bytes []byte) (err error) {
	if v.file == nil {
		if v.file, err = j.FS.Create(v.path); err != nil {
			return err
		}
		if err = j.SyncDir(j.dir); err != nil {
			return err
		}
	}
	if err = v.file.WriteVectorAt([][]byte{bytes}, v.written); err != nil {
		return err
	}
	v.written += int64(len(bytes))
	return v.file.Flush()
}

// retire flushes every file that the journal names, and deletes its volumes, durably.
func (j *FS) retire() error {
	j.retiring.Lock()
	defer j.retiring.Unlock()
	j.mu.Lock()
	volumes := slices.Clone(j.volumes)
	for _, v := range volumes {
		v.sealed = true
	}
	j.mu.Unlock()
	for _, v := range volumes {
		j.commit(v)
		if err := j.flushAll(slices.Collect(maps.Keys(v.paths))); err != nil {
			return fmt.Errorf("emptying the journal: %w", err)
		}
		if v.file != nil {
			_ = v.file.Close() // Nothing in it is needed any more.
			v.file = nil
		}
		if err := j.removeVolume(v.path); err != nil {
			return fmt.Errorf("emptying the journal: %w", err)
		}
		v.timer.Stop()
		j.mu.Lock()
		j.volumes = j.volumes[1:]
		j.mu.Unlock()
	}
	return nil
}

// flushAll flushes the files at paths. For one that is gone it makes that durable.
func (j *FS) flushAll(paths []string) error {
	var flushes errgroup.Group
	flushes.SetLimit(retireFlushes)
	for _, path := range paths {
		flushes.Go(func() error {
			opened, err := j.FS.Open(path)
			if err == nil {
				return errors.Join(j.flushItself(path, opened), opened.Close())
			}
			// Otherwise a power loss could bring the file back without its end.
			for errors.Is(err, fs.ErrNotExist) && path != j.dir {
				path = filepath.Dir(path)
				err = j.SyncDir(path)
			}
			return err
		})
	}
	return flushes.Wait()
}

func (j *FS) removeVolume(path string) error {
	if err := j.FS.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.SyncDir(j.dir)
}
