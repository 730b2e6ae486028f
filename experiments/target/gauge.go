package target

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/millrace/millrace/bench/machine"
)

// maxCounted is how many files and folders one reading of a gauge may look at.
const maxCounted = 200

// gauge follows the size of a folder while brokers are being measured. Counting
// thousands of files would take CPU from them, and most from the kind that keeps
// most files. So once there are more than maxCounted, it adds what the file
// system has lost in free space since the last count: one system call, which
// sees other programs' files too.
type gauge struct {
	dirs      []string // on one file system
	freeBytes func(dir string) int64

	mutex   sync.Mutex
	counted int64 // the size at the last count
	free    int64 // the free space then
	crowded bool  // until the next reset
}

func newGauge(dirs ...string) *gauge {
	g := &gauge{dirs: dirs, freeBytes: freeBytes}
	g.reset()
	return g
}

// reset counts every file.
func (g *gauge) reset() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	size, entries := count(g.dirs, math.MaxInt)
	g.counted, g.free, g.crowded = size, g.freeBytes(g.dirs[0]), entries > maxCounted
}

func (g *gauge) read() int64 {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	free := g.freeBytes(g.dirs[0])
	if !g.crowded {
		size, entries := count(g.dirs, maxCounted)
		if g.crowded = entries > maxCounted; !g.crowded {
			g.counted, g.free = size, free
		}
	}
	return max(g.counted+g.free-free, 0)
}

func freeBytes(dir string) int64 {
	disk, _ := machine.DiskOf(dir) // It is zero on failure.
	return disk.FreeBytes
}

// DiskUse returns the disk space that a folder takes.
func DiskUse(dir string) int64 {
	size, _ := count([]string{dir}, math.MaxInt)
	return size
}

// count adds up the space that folders take, and gives up past limit entries.
func count(dirs []string, limit int) (size int64, entries int) {
	const blockSize = 512 // the unit of st_blocks
	for _, dir := range dirs {
		// Retention deletes files during the walk, so what cannot be read counts as gone.
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if entries++; entries > limit {
				return filepath.SkipAll
			}
			if info, err := os.Lstat(path); err == nil {
				if stat, ok := info.Sys().(*syscall.Stat_t); ok {
					size += stat.Blocks * blockSize
				}
			}
			return nil
		})
	}
	return size, entries
}
