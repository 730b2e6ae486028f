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
	// retryTime follows a failure to retire one.
	retryTime = 30 * time.Second
	// maxSpare bounds the memory that is kept from one round for the next.
	maxSpare = 1 << 20
	// With maxVolumes that cannot be retired yet, files flush themselves.
	maxVolumes = 2
	// retireFlushes of the slots, at most, go to retiring.
	retireFlushes = MaxFlushes / 4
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
	j.mu.Lock()
	full := len(j.volumes) >= maxVolumes && j.volumes[len(j.volumes)-1].sealed
	if j.closed || full || len(j.failed) > 0 || !slices.Contains(j.handles[f.path], f) {
		j.mu.Unlock()
		return false
	}
	j.current().paths[f.path] = true
	stored := j.unlockAndStore(copied{f.name, from, content.Bytes})
	if stored {
		j.copied.Add(1)
	}
	return stored
}

// void records, if it can, that all copies so far from these paths are to be passed over.
func (j *FS) void(paths []string) bool {
	voids := make([]copied, len(paths))
	for i, path := range paths {
		voids[i] = copied{name: path[len(j.dir)+1:], position: voidPosition}
	}
	if j.mu.Lock(); j.closed {
		j.mu.Unlock()
		return false
	}
	if !j.unlockAndStore(voids...) {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, v := range j.volumes {
		for _, path := range paths {
			delete(v.paths, path)
		}
	}
	return true
}

// unlockAndStore adds to the next round, and waits until that is durable or has
// failed. The first to join a round commits it.
func (j *FS) unlockAndStore(copies ...copied) bool {
	v := j.current()
	first := v.next == nil
	if first {
		v.next = &round{bytes: append(j.spare[:0], make([]byte, roundHeader)...), done: make(chan struct{})}
		j.spare, v.bytes = nil, v.bytes+blockSize
	}
	r := v.next
	for _, c := range copies {
		r.bytes, v.bytes = appendCopy(r.bytes, c), v.bytes+copyHeader+len(c.name)+len(c.content)
	}
	if v.bytes >= maxVolumeBytes {
		v.sealed = true
		v.timer.Reset(0)
	}
	j.mu.Unlock()
	if first {
		j.commit(v)
	}
	<-r.done
	return r.err == nil
}

// current returns the volume that takes more, and needs mu.
func (j *FS) current() *volume {
	if n := len(j.volumes); n == 0 || j.volumes[n-1].sealed {
		j.startVolume()
	}
	return j.volumes[len(j.volumes)-1]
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
		if closed {
			return
		}
		if err := j.retire(); err != nil {
			j.logger.Error("the journal is kept, and takes no more", "error", err)
			v.timer.Reset(retryTime)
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
		r.bytes = sealRound(r.bytes, v.salt)
		v.failure = j.write(v, r.bytes)
	}
	if cap(r.bytes) <= maxSpare {
		j.mu.Lock()
		j.spare = r.bytes
		j.mu.Unlock()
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
		j.mu.Lock()
		paths := slices.Collect(maps.Keys(v.paths))
		j.mu.Unlock()
		if err := j.flushAll(paths); err != nil {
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
				return errors.Join(j.flushItself(path, opened), opened.Close(), j.ownersFailure(path))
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

// ownersFailure waits for the flushes of a path that are under way. The kernel tells
// a new descriptor nothing of an error that an older one has been given.
func (j *FS) ownersFailure(path string) error {
	j.mu.Lock()
	owners := slices.Clone(j.handles[path])
	j.mu.Unlock()
	for _, f := range owners {
		f.syncing.Lock()
		defer f.syncing.Unlock()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failed[path]
}

func (j *FS) removeVolume(path string) error {
	if err := j.FS.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.SyncDir(j.dir)
}
